"""The classical baseline: screened Poisson reconstruction (Kazhdan and Hoppe, 2013), through Open3D."""

import numpy as np
import torch
from pydantic import Field
from scipy.spatial import KDTree
from trimesh import Trimesh

from ..errors import InputError
from ..io import Cloud
from ..settings import Settings


class Poisson(Settings):
    depth: int = Field(default=8, ge=3, le=12)  # of the octree
    trim: float | None = Field(default=None, gt=0)  # surface farther than this from the points is cut away

    def mesh(self, cloud: Cloud) -> Trimesh:
        """Of points with oriented normals."""
        try:
            import open3d
        except ImportError as error:
            raise InputError(f"Poisson needs Open3D ({error}): pip install open3d") from None
        as_vectors = open3d.utility.Vector3dVector
        oriented = open3d.geometry.PointCloud(as_vectors(np.array(cloud.points, float)))
        oriented.normals = as_vectors(np.array(cloud.normals, float))
        solve = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson
        with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
            mesh, _ = solve(oriented, self.depth, n_threads=torch.get_num_threads())
        if self.trim:
            gaps = KDTree(cloud.points).query(mesh.vertices, distance_upper_bound=self.trim)[0]
            mesh.remove_vertices_by_mask(np.isinf(gaps))
        return Trimesh(np.array(mesh.vertices), np.array(mesh.triangles), process=False)
