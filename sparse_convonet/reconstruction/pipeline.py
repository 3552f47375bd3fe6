"""The main job."""

import torch
from trimesh import Trimesh
from trimesh.visual import ColorVisuals

from ..budget import within
from ..errors import InputError
from ..io import ScanLike, UpLike, to_cloud, up_vector
from ..meshing import Finish, simplify
from ..models import Field, Model
from .colouring import nearest_values
from .encoding import encode_scan

COLOUR_REACH = 64  # voxels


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
    """
    with within(max_memory), torch.no_grad():
        cloud = to_cloud(scan)
        field = encode_scan(
            cloud, model, voxel_size=voxel_size, max_memory=max_memory, up=up, flip=flip, watertight=watertight
        )
        return mesh_field(field, cloud, watertight=watertight, fill=fill, faces=faces, confidence=confidence)


def mesh_field(
    field: Field,
    scan: ScanLike,
    *,
    up: UpLike | None = None,
    watertight: bool = False,
    fill: bool = False,
    faces: int | None = None,
    confidence: bool = False,
) -> Trimesh:
    """The second half of `reconstruct`, for those who want the field too."""
    if confidence and field.bounds is not None:
        raise InputError("the paper's models do not say what was seen, so they give no confidence")
    surface = field.surface(Finish(watertight, fill)) if watertight or fill else field.sheet
    if not len(surface.faces):
        raise InputError(f"found no surface at a voxel size of {field.grid.voxel_size:.3g}")
    if faces is not None:
        surface = simplify(surface, faces)

    cloud = to_cloud(scan)
    mesh = Trimesh(field.grid.to_world(surface.vertices).cpu().numpy(), surface.faces.cpu().numpy(), process=False)
    mesh.metadata = {"voxel_size": field.grid.voxel_size, "up": field.up.copy() if up is None else up_vector(up)}
    if cloud.colours is not None:
        reach = COLOUR_REACH * field.typical_size
        colours = nearest_values(cloud.points, cloud.colours, mesh.vertices, reach, cloud.units)
        mesh.visual = ColorVisuals(mesh, vertex_colors=colours)
    if confidence:
        mesh.vertex_attributes["confidence"] = surface.seen.sigmoid().cpu().numpy()
    return mesh
