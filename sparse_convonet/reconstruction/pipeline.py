"""The main job."""

import torch
from trimesh import Trimesh

from ..budget import within
from ..errors import InputError
from ..io import ScanLike, UpLike, to_cloud, up_vector
from ..meshing import Finish, Surface, simplify
from ..models import Field, Model
from .colouring import check_texture, coloured, faces_for_texture, textured
from .encoding import encode_scan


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
) -> Trimesh:
    """The mesh of a scan, in its own coordinates, with triangles facing the air.

    Args:
        scan: a `Cloud`, an (N, 3) array or tensor, a cloud or mesh of trimesh or Open3D, or a file's path.
        model: from `load_model`; the shipped one by default.
        voxel_size: in the scan's units; by default it follows the scan's density and noise.
        max_memory: in bytes; by default, what the machine or container has free. A larger scan is split.
        up: an axis such as "-y", or a vector; by default, what the scan states or shows.
        flip: reverse the side of the air.
        watertight: a closed solid, instead of the one sheet that the scanner saw.
        fill: bridge wider gaps and close larger flat holes, windows too.
        faces: the most faces that the mesh may have.
        confidence: give each vertex the probability that it was seen, as `vertex_attributes["confidence"]`.
        texture: bake the colours, or a recording's photos, into a texture. Without `faces`, a limit is chosen.
    """
    with within(max_memory), torch.no_grad():
        cloud = to_cloud(scan)
        if texture:
            check_texture(cloud)
        field = encode_scan(
            cloud, model, voxel_size=voxel_size, max_memory=max_memory, up=up, flip=flip, watertight=watertight
        )
        return mesh_field(
            field, cloud, watertight=watertight, fill=fill, faces=faces, confidence=confidence, texture=texture
        )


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
    """The second half of `reconstruct`, for those who want the field too."""
    if confidence and field.bounds is not None:
        raise InputError("the paper's models do not say what was seen, so they give no confidence")
    cloud = to_cloud(scan)
    if texture:
        check_texture(cloud)
    surface = field.surface(Finish(watertight, fill)) if watertight or fill else field.sheet
    if not len(surface.faces):
        raise InputError(f"found no surface at a voxel size of {field.grid.voxel_size:.3g}")

    mesh = full = _in_world(surface, field)
    if faces is not None or texture:
        surface = simplify(surface, faces_for_texture(len(full.faces)) if faces is None else faces)
        mesh = _in_world(surface, field)
    mesh.metadata = {"voxel_size": field.grid.voxel_size, "up": field.up.copy() if up is None else up_vector(up)}
    if confidence:
        mesh.vertex_attributes["confidence"] = surface.seen.sigmoid().cpu().numpy()
    return mesh if cloud.colours is None else (textured if texture else coloured)(mesh, full, cloud)


def _in_world(surface: Surface, field: Field) -> Trimesh:
    return Trimesh(field.grid.to_world(surface.vertices).cpu().numpy(), surface.faces.cpu().numpy(), process=False)
