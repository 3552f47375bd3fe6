"""The main job."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from trimesh import Trimesh
from trimesh.visual import ColorVisuals

from ..errors import InputError
from ..io import Cloud, Up
from ..meshing import closed_solid, seen_sheet, whole_surface
from ..models import Field, Model
from .encoding import encode_scan
from .simplification import simplify


def reconstruct(
    scan: Cloud | ArrayLike,
    model: Model | None = None,
    *,
    voxel_size: float | None = None,
    max_memory: int | None = None,
    up: Up | None = None,
    watertight: bool = False,
    fill: bool = False,
    faces: int | None = None,
    confidence: bool = False,
) -> Trimesh:
    """The mesh of a cloud or of (N, 3) points, in their own coordinates, with triangles facing the air.

    Args:
        model: from `load_model`; the shipped one by default.
        voxel_size: in the scan's units; by default it follows the scan's density and noise.
        max_memory: in bytes; by default, what the machine has free.
        up: the scan's up axis, for the models that need it; by default, what the scan shows.
        watertight: a closed solid, instead of the one sheet that the scanner saw.
        fill: bridge wider gaps and close larger flat holes, windows too.
        faces: the most faces that the mesh may have.
        confidence: give each vertex the probability that it was seen, as `vertex_attributes["confidence"]`.
    """
    field = encode_scan(scan, model, voxel_size=voxel_size, max_memory=max_memory, up=up)
    return mesh_field(field, scan, up=up, watertight=watertight, fill=fill, faces=faces, confidence=confidence)


def mesh_field(
    field: Field,
    scan: Cloud | ArrayLike,
    *,
    up: Up | None = None,
    watertight: bool = False,
    fill: bool = False,
    faces: int | None = None,
    confidence: bool = False,
) -> Trimesh:
    """The second half of `reconstruct`, for those who want the field too."""
    if confidence and field.bounds is not None:
        raise InputError("the paper's models do not say what was seen, so they give no confidence")
    extract = closed_solid if watertight else seen_sheet
    surface = extract(field, fill) if field.bounds is None else whole_surface(field)
    if not len(surface.faces):
        raise InputError(f"found no surface at a voxel size of {field.grid.voxel_size:.3g}")
    if faces is not None:
        surface = simplify(surface, faces, field)

    mesh = Trimesh(field.grid.to_world(surface.vertices).cpu().numpy(), surface.faces.cpu().numpy(), process=False)
    mesh.metadata = {"voxel_size": field.grid.voxel_size, "up": up or getattr(scan, "up", None)}
    if isinstance(scan, Cloud) and scan.colours is not None:
        mesh.visual = ColorVisuals(mesh, vertex_colors=_nearest_values(scan.points, scan.colours, mesh.vertices))
    if confidence:
        mesh.vertex_attributes["confidence"] = surface.seen.sigmoid().cpu().numpy()
    return mesh


def _nearest_values(points: np.ndarray, values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    finite = np.isfinite(points).all(1)
    tree = KDTree(points[finite], balanced_tree=False)
    return values[finite][tree.query(queries, workers=torch.get_num_threads())[1]]
