"""The main job: preprocess, encode, extract, finish."""

import logging
from typing import Any

import torch
from trimesh import Trimesh

from ..budget import check_fits, within
from ..errors import InputError
from ..io import Cloud, ScanLike, UpLike, to_cloud, up_vector
from ..meshing import Finish, Surface, simplify
from ..models import Field, Model, load_model, prepare
from ..models.gradients import without_gradients
from ..tiling.costs import preparing_bytes
from ..tiling.field import encode_within
from .colouring import check_texture, coloured, faces_for_texture, textured
from .framing import encode_in_frame

log = logging.getLogger(__name__)


def reconstruct(
    scan: ScanLike,
    model: Model | None = None,
    *,
    voxel_size: float | None = None,
    max_memory: int | None = None,
    up: UpLike | None = None,
    flip: bool = False,
    watertight: bool = False,
    fill: bool = False,
    faces: int | None = None,
    confidence: bool = False,
    texture: bool = False,
    with_field: bool = False,
) -> Any:
    """The `Trimesh` of a scan, in its own coordinates, with triangles facing free space.

    Args:
        scan: a `Cloud`, an (N, 3) array or tensor, a cloud or mesh of trimesh or Open3D, or a file's path.
        model: from `load_model`; the shipped one by default.
        voxel_size: in the scan's units; by default it follows the scan's density and noise.
        max_memory: in bytes; by default, what the machine or container has free. A larger scan is split.
        up: an axis such as "-y", or a vector; by default, what the scan states or shows.
        flip: reverse the normal orientation, for a mesh that is inside out.
        watertight: a closed solid, instead of the open surface that the scanner saw.
        fill: bridge wider gaps and close larger flat holes, windows too.
        faces: the most faces that the mesh may have.
        confidence: give each vertex the probability that it was seen, as `vertex_attributes["confidence"]`.
        texture: bake the colours, or a recording's photos, into a texture. Without `faces`, a limit is chosen.
        with_field: return the mesh and its `Field`, for queries and maps.
    """
    with within(max_memory), torch.no_grad():
        cloud = to_cloud(scan)
        if texture:
            check_texture(cloud)
        field = _encode(cloud, model or load_model(), voxel_size, max_memory, up, flip, watertight)
        surface = _extract(field, Finish(watertight, fill))
        mesh = _finish(surface, field, cloud, faces, confidence, texture)
    return (mesh, field) if with_field else mesh


def _encode(
    cloud: Cloud, model: Any, voxel_size: float | None, memory: int | None, up: UpLike | None, flip: bool, solid: bool
) -> Field:
    log.info(f"encoding {len(cloud):,} points")
    check_fits(memory, preparing_bytes(len(cloud), cloud.extra_bytes), "this scan needs at least")
    if not model.config.takes_any_scan:
        return encode_in_frame(cloud, model, voxel_size, memory, cloud.up if up is None else up, flip)
    scan = prepare(cloud, voxel_size=voxel_size, up=up, finer=model.config.finer, flip=flip)
    return encode_within(memory, model, scan, cloud.extra_bytes, solid)


def _extract(field: Field, finish: Finish) -> Surface:
    log.info("meshing")
    surface = field.open_surface if finish == Finish() else field.surface(finish)
    if not len(surface.faces):
        raise InputError(f"found no surface at a voxel size of {field.grid.voxel_size:.3g}")
    return surface


def _finish(
    surface: Surface, field: Field, cloud: Cloud, faces: int | None, confidence: bool, texture: bool
) -> Trimesh:
    mesh = full = _in_world(surface, field)
    if faces is not None or texture:
        surface = simplify(surface, faces_for_texture(len(full.faces)) if faces is None else faces)
        mesh = _in_world(surface, field)
    mesh.metadata = {"voxel_size": field.grid.voxel_size, "up": field.up.copy()}
    if cloud.metres:
        mesh.metadata["metres"] = cloud.metres
    if confidence:
        mesh.vertex_attributes["confidence"] = field.confidence(surface)
    return mesh if cloud.colours is None else (textured if texture else coloured)(mesh, full, cloud)


def _in_world(surface: Surface, field: Field) -> Trimesh:
    return Trimesh(field.grid.to_world(surface.vertices).cpu().numpy(), surface.faces.cpu().numpy(), process=False)


@without_gradients
def encode_scan(
    scan: ScanLike,
    model: Model | None = None,
    *,
    voxel_size: float | None = None,
    max_memory: int | None = None,
    up: UpLike | None = None,
    flip: bool = False,
    watertight: bool = False,
) -> Field:
    """The first half of `reconstruct`: the field of a scan, in its own coordinates."""
    return _encode(to_cloud(scan), model or load_model(), voxel_size, max_memory, up, flip, watertight)


def mesh_field(
    field: Field,
    scan: ScanLike,
    *,
    up: UpLike | None = None,
    watertight: bool = False,
    fill: bool = False,
    faces: int | None = None,
    confidence: bool = False,
    texture: bool = False,
) -> Trimesh:
    """The second half of `reconstruct`, for several meshes of one field."""
    cloud = to_cloud(scan)
    if texture:
        check_texture(cloud)
    mesh = _finish(_extract(field, Finish(watertight, fill)), field, cloud, faces, confidence, texture)
    if up is not None:
        mesh.metadata["up"] = up_vector(up)
    return mesh
