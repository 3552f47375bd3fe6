"""From points to voxels and sparse tensors."""

from collections.abc import Sequence
from math import inf

import torch
from torch import Tensor

from ..errors import InputError
from .engine import EngineName, load_engine
from .grid import Cell, Points, PointsLike, as_points
from .groups import Reduction, reduce_by
from .keys import MAX_BATCH, REACH, cells, grouped
from .tensor import Engine, SparseTensor, Voxels


def voxelize(points: Points, engine: Engine, cell: Cell = (1, 1, 1)) -> tuple[Voxels, Tensor]:
    """The voxels that hold points, and the (N,) row of each point's voxel."""
    scaled = points.xyz.detach() if cell == (1, 1, 1) else points.in_cells(cell).detach()
    if len(points) and not ((ends := scaled.aminmax()).min >= -REACH and ends.max <= REACH):
        raise InputError(f"points must be finite and lie within {REACH:,} voxels of the grid's origin")
    if len(points) and (points.batch & -MAX_BATCH).any():
        raise InputError(f"a batch holds at most {MAX_BATCH} scenes, numbered from 0")
    keys, rows = grouped(cells(scaled, 1, points.batch))
    return Voxels(keys, cell, engine), rows


def from_points(
    points: PointsLike,
    features: Tensor | Sequence[Tensor] | None = None,
    voxel_size: float = 1,
    reduction: Reduction = "mean",
    engine: EngineName = "native",
) -> SparseTensor:
    """A sparse tensor on the points' device, from (N, 3) points and their (N, C) features, or from lists of both.

    The features of points that share a voxel are reduced to one row. Without any, each point has a single 1.
    """
    points = as_points(points)
    if not 0 < voxel_size < inf:
        raise InputError(f"the voxel size must be a positive number, not {voxel_size}")
    values = points.xyz.new_ones(len(points), 1) if features is None else _joined(features)
    if values.ndim != 2 or len(values) != len(points):
        raise InputError(f"features must have shape ({len(points)}, C), not {tuple(values.shape)}")
    voxels, rows = voxelize(points, load_engine(engine, points.xyz.device), (float(voxel_size),) * 3)
    return SparseTensor(voxels, reduce_by(rows, values.to(points.xyz), len(voxels), reduction))


def _joined(features: Tensor | Sequence[Tensor]) -> Tensor:
    if isinstance(features, Sequence):
        return torch.cat([torch.as_tensor(scene) for scene in features])
    return torch.as_tensor(features)
