"""Generated rooms, points to mesh in a warm process, beside Open3D's screened Poisson reconstruction.

pip install open3d && python benchmarks/reconstruction.py
"""

import time

import numpy as np
import open3d as o3d
from scipy.spatial import KDTree

import sparse_convonet as scn
from sparse_convonet.data import demo_scan


def poisson(points, cell, directions=None):
    """At the same resolution, and trimmed. Without directions to the sensor it orients its own normals."""
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    cloud.estimate_normals()
    if directions is None:
        cloud.orient_normals_consistent_tangent_plane(15)
    else:
        np.asarray(cloud.normals)[np.einsum("ij,ij->i", cloud.normals, directions) < 0] *= -1
    cells = np.ptp(points, axis=0).max() / cell
    depth = int(np.ceil(np.log2(1.1 * cells)))
    mesh, _ = o3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, depth, scale=2**depth / cells)
    mesh.remove_vertices_by_mask(KDTree(points).query(mesh.vertices, workers=-1)[0] > 1.5 * cell)
    return mesh


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def main():
    model, scan = scn.load_model(), demo_scan(seed=3)[1]
    points = scan.points.astype(float)
    scn.reconstruct(points[:5000], model)
    print("| points | voxel, cm | ours, s | Poisson, s | Poisson told the sides, s | million queries/s |")
    print("| --- " * 6 + "|")
    for count in (20_000, 200_000):
        some = points[:count]
        mesh, ours = timed(scn.reconstruct, some, model)
        cell = mesh.metadata["voxel_size"]
        bare, told = (timed(poisson, some, cell, sides)[1] for sides in (None, scan.directions[:count]))
        queries = np.random.default_rng(0).uniform(*mesh.bounds, (1_000_000, 3))
        rate = 1 / timed(model.encode(some).occupancy, queries)[1]
        print(f"| {len(some):,} | {100 * cell:.1f} | {ours:.1f} | {bare:.1f} | {told:.1f} | {rate:.1f} |")


if __name__ == "__main__":
    main()
