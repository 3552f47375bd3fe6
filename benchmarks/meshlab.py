"""A peer of speed.py, file to file: python benchmarks/meshlab.py SCAN.ply MESH.ply

PyMeshLab's normals and screened Poisson reconstruction for a room in metres, trimmed as in poisson.py.
"""

import os
import sys

import numpy as np
import pymeshlab
from scipy.spatial import KDTree

CELL, TRIM = 0.03, 0.06


def main(scan, out):
    meshes = pymeshlab.MeshSet()
    meshes.load_new_mesh(scan)
    meshes.compute_normal_for_point_clouds(k=30)
    points = meshes.current_mesh().vertex_matrix()
    cells = np.ptp(points, axis=0).max() / CELL
    depth = int(np.ceil(np.log2(1.1 * cells)))
    meshes.generate_surface_reconstruction_screened_poisson(
        depth=depth, scale=2**depth / cells, threads=len(os.sched_getaffinity(0))
    )
    vertices, faces = meshes.current_mesh().vertex_matrix(), meshes.current_mesh().face_matrix()
    near = np.isfinite(KDTree(points).query(vertices, distance_upper_bound=TRIM, workers=-1)[0])
    meshes.add_mesh(pymeshlab.Mesh(vertices, faces[near[faces].all(1)]))
    meshes.meshing_remove_unreferenced_vertices()
    meshes.save_current_mesh(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
