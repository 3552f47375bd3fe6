"""The way back from a field to the tensors of its scan. What preprocessing estimates is held fixed."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import wraps
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import normalize

from ..budget import reserve
from ..io import Cloud, ScanLike
from ..sparse import keys, tracked
from .preparation import PreparedScan, prepare

PER_POINT, PER_BLOCK = 900, 100_000  # bytes of encoding and its backward pass. A block is four typical voxels wide
SAME_DIRECTION, SAME_PLACE = 1e-4, 0.01  # the most that rounding explains: in a unit vector, and in voxels


def asking(scan: ScanLike) -> dict[str, Tensor]:
    """The parts of a scan that ask for gradients, by name."""
    parts = vars(scan) if isinstance(scan, Cloud) else {"points": scan}
    return {name: part for name, part in parts.items() if tracked(part)}


def warn_unreached(names: Collection[str], reason: str) -> None:
    if names:
        warnings.warn(f"no gradient reaches the {' or '.join(names)}: {reason}", stacklevel=2)


def without_gradients[Encoder: Callable[..., Any]](encode: Encoder) -> Encoder:
    """For a function of a scan and a model, which builds no graph and says so if either asks for one."""

    @wraps(encode)
    def wrapper(scan: ScanLike, model: nn.Module | None = None, **options: Any) -> Any:
        weights = ["weights"] if model and tracked(*model.parameters()) else []
        warn_unreached([*asking(scan), *weights], f"{encode.__name__} builds no graph, but model.encode does")
        with torch.no_grad():
            return encode(scan, model, **options)

    return cast(Encoder, wrapper)


def prepare_tracked(scan: ScanLike, directions: ArrayLike | None, voxel_size: float | None, finer: int) -> PreparedScan:
    """`prepare`, bit for bit, with a graph back to the points, normals and sensors that ask for one."""
    unreached = asking(scan) | ({"directions": directions} if tracked(directions) else {})
    with torch.no_grad():
        ready = prepare(scan, directions, voxel_size, finer=finer, with_rows=bool(unreached))
    if ready.rows is None:
        return ready
    cloud, grid, rows = scan if isinstance(scan, Cloud) else Cloud(scan), ready.grid, torch.from_numpy(ready.rows)
    if "points" in unreached:
        del unreached["points"]
        local = grid.to_voxels(_double(cloud.points)[rows])
        if not torch.allclose(local, ready.points, atol=SAME_PLACE):
            warnings.warn("this scan's depth steps were blended, so gradients are the blended points'", stacklevel=2)
        ready = replace(ready, points=_moving_with(ready.points, local))

    name, normals = ("normals", cloud.normals) if directions is None else ("directions", directions)
    sources = {} if normals is None else {name: _double(normals)[rows]}
    if cloud.sensors is not None:
        sources["sensors"] = (_double(cloud.sensors) - _double(cloud.points))[rows] * grid.units
    unclaimed = ready.directions.any(1)
    for name, vectors in sources.items():  # a direction came from the first source that gives it
        units = normalize(vectors.nan_to_num(0, 0, 0) @ grid.axes).float()
        read = unclaimed & ((units - ready.directions).abs().amax(1) < SAME_DIRECTION)
        if read.any():
            ready = replace(ready, directions=_moving_with(ready.directions, units * read[:, None]))
            unclaimed &= ~read
            unreached.pop(name, None)
    warn_unreached(unreached, "they were not used to orient the surface")
    return ready


def reserve_graph(scan: PreparedScan, model: nn.Module) -> None:
    """A graph cannot be tiled, so a scan whose graph would not fit is refused."""
    if scan.points.is_cpu and tracked(scan.points, scan.directions, *model.parameters()):
        blocks = keys.distinct(keys.cells(scan.points.detach(), 4 * scan.typical))
        reserve(PER_POINT * len(scan.points) + PER_BLOCK * len(blocks), "keeping this scan's graph for gradients")


def _moving_with(values: Tensor, source: Tensor) -> Tensor:
    """(N, 3) values as they are, with the gradient of a source."""
    return values + (source - source.detach())


def _double(values: Any) -> Tensor:
    return values.cpu().double() if isinstance(values, Tensor) else torch.from_numpy(np.array(values, float))
