"""The peer of speed.py, file to file: python benchmarks/poisson.py SCAN.ply MESH.ply [SIDES.npy]

Open3D's screened Poisson reconstruction for a room in metres, trimmed. Without sides it orients its own normals.
"""

import sys

import numpy as np
import open3d as o3d
from scipy.spatial import KDTree

CELL, TRIM = 0.03, 0.06  # the size of the finest cells, and how far from the points surface is kept


def main(scan, out, sides=None):
    cloud = o3d.io.read_point_cloud(scan)
    cloud.estimate_normals()
    if sides is None:
        cloud.orient_normals_consistent_tangent_plane(15)
    else:
        np.asarray(cloud.normals)[np.einsum("ij,ij->i", cloud.normals, np.load(sides)) < 0] *= -1
    cells = np.ptp(cloud.points, axis=0).max() / CELL
    depth = int(np.ceil(np.log2(1.1 * cells)))
    mesh, _ = o3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, depth, scale=2**depth / cells)
    gaps = KDTree(cloud.points).query(mesh.vertices, distance_upper_bound=TRIM, workers=-1)[0]
    mesh.remove_vertices_by_mask(np.isinf(gaps))
    o3d.io.write_triangle_mesh(out, mesh, write_vertex_colors=False, write_vertex_normals=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
