"""The main job."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from trimesh import Trimesh

from ..errors import InputError
from ..io import Cloud
from ..meshing import closed_solid, seen_sheet
from ..models import SparseConvONet
from .encoding import encode_scan


def reconstruct(
    scan: Cloud | ArrayLike,
    model: SparseConvONet | None = None,
    *,
    voxel_size: float | None = None,
    watertight: bool = False,
    max_memory: int | None = None,
) -> Trimesh:
    """The mesh of a cloud or of (N, 3) points, in their own coordinates, with triangles facing the air.

    Args:
        model: from `load_model`; the shipped one by default.
        voxel_size: in the scan's units; by default it follows the scan's density and noise.
        watertight: a closed solid, instead of the one sheet that the scanner saw.
        max_memory: in bytes; by default, what the machine has free.
    """
    field = encode_scan(scan, model, voxel_size=voxel_size, max_memory=max_memory)
    surface = closed_solid(field) if watertight else seen_sheet(field)
    if not len(surface.faces):
        raise InputError(f"found no surface at a voxel size of {field.grid.voxel_size:.3g}")

    vertices = field.grid.to_world(surface.vertices).cpu().numpy()
    colours = _nearest_colours(scan, vertices) if isinstance(scan, Cloud) else None
    metadata = {"voxel_size": field.grid.voxel_size}
    return Trimesh(vertices, surface.faces.cpu().numpy(), vertex_colors=colours, metadata=metadata, process=False)


def _nearest_colours(cloud: Cloud, vertices: np.ndarray) -> np.ndarray | None:
    if cloud.colours is None:
        return None
    finite = np.isfinite(cloud.points).all(1)
    return cloud.colours[finite][KDTree(cloud.points[finite], balanced_tree=False).query(vertices, workers=-1)[1]]
