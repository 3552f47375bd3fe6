"""From a scan as it comes to a scan that a network can read."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import InputError
from ..io import ScanLike, as_rows, to_cloud
from ..sparse import Grid, dot, keys
from ..survey import Survey, by_parts, distinct_shuffled, find_axes, find_sensor, repairs, sides

MIN_VOXELS_ACROSS = 4
MAX_STRAYS = 0.01  # the share of points that may lie beyond the grid's reach, and be dropped
SAMPLE = 100_000
THINNEST = 0.08  # points a square voxel, at which a scan from one place has faded into separate rings


@dataclass(frozen=True)
class PreparedScan:
    grid: Grid
    points: Tensor  # (N, 3) distinct, in voxel units and in random order
    directions: Tensor  # (N, 3) unit vectors into the air, or zeros
    thinnest: float = 0  # see Field

    @property
    def knows_sides(self) -> bool:
        return all(dot(part, part).all() for part in self.directions.split(1 << 16))

    def __getitem__(self, rows: Tensor) -> "PreparedScan":
        return replace(self, points=self.points.index_select(0, rows), directions=self.directions.index_select(0, rows))


def prepare(scan: ScanLike, directions: ArrayLike | None = None, voxel_size: float | None = None) -> PreparedScan:
    """Drop NaN rows, duplicates and far strays, and lay a grid. The order of the rows makes no difference."""
    cloud = to_cloud(scan)
    xyz, hints = cloud.points, cloud.normals if directions is None else as_rows(directions, "directions", np.float32)
    if hints is not None and len(hints) != len(xyz):
        raise InputError(f"there are {len(hints):,} directions for {len(xyz):,} points")
    rows = distinct_shuffled(xyz)
    survey, sample = Survey.of(xyz, rows), xyz.take(rows[:SAMPLE], axis=0)
    if hints is not None and not sides.tell_sides(xyz, hints, rows):
        hints = None
    sensor = find_sensor(sample, survey)
    if sensor is not None and len(rows) <= repairs.FRAME:
        rays = repairs.without_depth_steps(xyz[rows] - sensor, survey.voxel_size)
        if rays is not None:
            xyz, hints, rows = rays + sensor, None if hints is None else hints[rows], np.arange(len(rows))
            survey = Survey.of(xyz, rows, thinning=1.5)
    grid = _lay_grid(sample[: SAMPLE // 5], survey, voxel_size)
    local, rows = _within_reach(grid, xyz, rows)

    if hints is not None:
        to_air = _units(lambda part: hints[part] @ grid.axes.numpy(), rows)
    elif sensor is not None:
        eye = grid.to_voxels(torch.from_numpy(sensor[None])).numpy()
        local = np.concatenate([local, eye + repairs.under_the_tripod(local[:SAMPLE] - eye)], dtype=np.float32)
        to_air = _units(lambda part: eye - part, local)
    else:
        to_air = torch.zeros(3).expand(local.shape)
    thinnest = 0 if sensor is None else THINNEST * min(grid.voxel_size / survey.voxel_size, 1) ** 2
    return PreparedScan(grid, torch.from_numpy(local), to_air, thinnest)


def _within_reach(grid: Grid, xyz: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those points in voxel units, and their rows, without the few that lie beyond the grid."""
    local = by_parts(lambda part: grid.to_voxels(torch.from_numpy(xyz.take(part, axis=0))).numpy(), rows)
    if -keys.REACH < local.min() <= local.max() < keys.REACH:
        return local, rows
    near = by_parts(lambda part: (abs(part) < keys.REACH).all(1), local)
    if near.mean() < 1 - MAX_STRAYS:
        raise InputError(f"the scan reaches over {keys.REACH:,} voxels of {grid.voxel_size:.3g} from its middle")
    return local[near], rows[near]


def _units(vectors: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> Tensor:
    return torch.from_numpy(by_parts(lambda part: sides.unit(vectors(part)).astype(np.float32), rows))


def _lay_grid(sample: np.ndarray, survey: Survey, voxel_size: float | None) -> Grid:
    middle = np.median(sample, axis=0)
    sample = sample - middle
    distances = np.abs(sample).max(1)
    core = sample[distances <= np.quantile(distances, 0.95)]
    few = core[:2000]  # for more, BLAS would start threads that spin long after, and fight torch's
    length, breadth, _ = np.linalg.svd(few - few.mean(0), compute_uv=False) / np.sqrt(len(few))
    if breadth <= max(1e-9 * length, min(1e-2 * length, survey.voxel_size)):
        raise InputError("the points lie on one line, so they have no surface")
    least, most = survey.spacing / 4, np.ptp(core, axis=0).max() / MIN_VOXELS_ACROSS
    if voxel_size is None:
        voxel_size = min(survey.voxel_size, most)
    elif not least <= voxel_size <= most:
        raise InputError(
            f"a voxel size of {voxel_size:g} does not suit this scan: use {least:.2g} to {most:.2g}, in its own units"
        )
    axes = find_axes(survey)
    origin = middle + 0.3 * voxel_size * axes.sum(1)  # a wall through the middle is off the voxels' borders
    return Grid(torch.from_numpy(origin), voxel_size, torch.from_numpy(axes))
