"""Files to point clouds, meshes to files. Each format's library is imported only when that format is used."""

from ..geometry import Up, UpLike, bulk, up_vector, upright
from .cloud import Cloud
from .coordinates import in_lengths
from .objects import ScanLike, as_rows, to_cloud
from .read import SCAN_SUFFIXES, check_scan_path, describe, read_cloud, read_mesh, read_sweeps, read_voxels
from .up import find_up, up_direction, up_of
from .voxels import VoxelGrid
from .write import MESH_SUFFIXES, check_mesh_path, write_mesh

__all__ = [
    "MESH_SUFFIXES",
    "SCAN_SUFFIXES",
    "Cloud",
    "ScanLike",
    "Up",
    "UpLike",
    "VoxelGrid",
    "as_rows",
    "bulk",
    "check_mesh_path",
    "check_scan_path",
    "describe",
    "find_up",
    "in_lengths",
    "read_cloud",
    "read_mesh",
    "read_sweeps",
    "read_voxels",
    "to_cloud",
    "up_direction",
    "up_of",
    "up_vector",
    "upright",
    "write_mesh",
]
