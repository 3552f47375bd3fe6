"""Files to point clouds, meshes to files. Each format's library is imported only when that format is used."""

from .cloud import Cloud
from .read import SCAN_SUFFIXES, describe, read_cloud
from .write import MESH_SUFFIXES, check_mesh_path, write_mesh

__all__ = ["MESH_SUFFIXES", "SCAN_SUFFIXES", "Cloud", "check_mesh_path", "describe", "read_cloud", "write_mesh"]
