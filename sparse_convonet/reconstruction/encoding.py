"""From a scan in any units and pose to its field."""

from numpy.typing import ArrayLike

from ..io import Cloud
from ..models import Field, SparseConvONet, load_model
from .memory import prepare_within


def encode_scan(
    scan: Cloud | ArrayLike,
    model: SparseConvONet | None = None,
    *,
    voxel_size: float | None = None,
    max_memory: int | None = None,
) -> Field:
    """The field of a cloud or of (N, 3) points, in their own coordinates. The arguments are those of `reconstruct`."""
    points, normals = (scan.points, scan.normals) if isinstance(scan, Cloud) else (scan, None)
    return (model or load_model()).encode_prepared(prepare_within(max_memory, points, normals, voxel_size))
