"""From a scan in any units and pose to its field."""

from numpy.typing import ArrayLike

from ..errors import InputError
from ..io import Cloud
from ..models import Field, Model, SparseConvONet, load_model, prepare
from .framing import Up, place
from .memory import prepare_within


def encode_scan(
    scan: Cloud | ArrayLike,
    model: Model | None = None,
    *,
    voxel_size: float | None = None,
    max_memory: int | None = None,
    up: Up | None = None,
) -> Field:
    """The field of a cloud or of (N, 3) points, in their own coordinates. The arguments are those of `reconstruct`."""
    model = model or load_model()
    points, normals = (scan.points, scan.normals) if isinstance(scan, Cloud) else (scan, None)
    if isinstance(model, SparseConvONet) and model.frame == "any":
        return model.encode_prepared(prepare_within(max_memory, points, normals, voxel_size))
    if voxel_size is not None:
        raise InputError("this model has a resolution of its own, so it takes no voxel size")
    tidy = prepare(points)
    xyz = tidy.grid.to_world(tidy.points).numpy()
    placement = place(xyz, model.frame, up)
    return placement.to_scan(model.encode(placement.to_frame(xyz)))
