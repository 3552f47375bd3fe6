"""From a scan as it comes to a scan that a network can read."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import InputError
from ..sparse import Grid, keys
from .alignment import find_axes
from .sides import known_sides
from .survey import Survey

MIN_POINTS = 32
MIN_VOXELS_ACROSS = 4
MAX_STRAYS = 0.01  # the share of points that may lie beyond the grid's reach, and be dropped
SAMPLE = 20_000
STEPS = 10_007  # across a scan, of the places that are hashed: coarse enough that rounding errors change few
HASH = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


@dataclass(frozen=True)
class PreparedScan:
    grid: Grid
    points: Tensor  # (N, 3) distinct, in voxel units
    directions: Tensor  # (N, 3) unit vectors into the air, or zeros


def prepare(points: ArrayLike, directions: ArrayLike | None = None, voxel_size: float | None = None) -> PreparedScan:
    """Drop NaN rows, duplicates and far strays, and lay a grid. The order of the rows makes no difference."""
    xyz = as_rows(points, "points")
    hints = None if directions is None else as_rows(directions, "directions")
    if hints is not None and len(hints) != len(xyz):
        raise InputError(f"there are {len(hints):,} directions for {len(xyz):,} points")
    rows = _distinct_shuffled(xyz)
    xyz = xyz.take(rows, axis=0)

    grid = _lay_grid(xyz, voxel_size)
    local = grid.to_voxels(torch.from_numpy(xyz))
    near = local.abs().amax(1) < keys.REACH
    if near.float().mean() < 1 - MAX_STRAYS:
        raise InputError(f"the scan reaches over {keys.REACH:,} voxels of {grid.voxel_size:.3g} from its middle")
    sides = known_sides(xyz, None if hints is None else hints.take(rows, axis=0))
    return PreparedScan(grid, local[near], (torch.from_numpy(sides) @ grid.axes).float()[near])


def as_rows(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values.detach().cpu().double() if isinstance(values, Tensor) else values, float, order="C")
    if array.ndim != 2 or array.shape[1] != 3:
        raise InputError(f"{name} must have shape (N, 3), not {array.shape}")
    return array


def _distinct_shuffled(xyz: np.ndarray) -> np.ndarray:
    """The rows of the distinct, finite points, shuffled by their places relative to each other.

    So any first few are a fair sample, and the same sample wherever the scan lies and whatever its units.
    """
    hashes = _hashed(xyz)
    order = hashes.argsort()
    rows = order[(np.diff(hashes[order], prepend=~hashes[order[:1]]) != 0) & np.isfinite(xyz).all(1)[order]]
    if len(rows) < MIN_POINTS:
        raise InputError(f"a surface needs at least {MIN_POINTS} distinct, finite points; this scan has {len(rows)}")
    distinct = xyz.take(rows, axis=0)
    offsets = distinct - np.partition(distinct.T, len(rows) // 2)[:, len(rows) // 2]
    step = np.median(np.abs(offsets) @ np.ones(3)) / STEPS
    return rows[_hashed(np.rint(offsets / step)).argsort()]


def _hashed(xyz: np.ndarray) -> np.ndarray:
    bits = (xyz + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    mixed = (bits ^ bits >> 32) * HASH
    return (mixed ^ mixed >> 29) @ HASH


def _lay_grid(xyz: np.ndarray, voxel_size: float | None) -> Grid:
    middle = np.median(xyz[:SAMPLE], axis=0)
    sample = xyz[:SAMPLE] - middle
    distances = np.abs(sample).max(1)
    core = sample[distances <= np.quantile(distances, 0.95)]
    if not np.abs(core).max() < 1e30:
        raise InputError("the scan's coordinates are too large to be lengths")
    length, breadth, _ = np.linalg.svd(core - core.mean(0), compute_uv=False) / np.sqrt(len(core))
    survey = Survey.of(xyz)
    if breadth <= max(1e-9 * length, min(1e-2 * length, survey.voxel_size)):
        raise InputError("the points lie on one line, so they have no surface")
    least, most = survey.spacing / 4, np.ptp(core, axis=0).max() / MIN_VOXELS_ACROSS
    if voxel_size is None:
        voxel_size = min(survey.voxel_size, most)
    elif not least <= voxel_size <= most:
        raise InputError(
            f"a voxel size of {voxel_size:g} does not suit this scan: use {least:.2g} to {most:.2g}, in its own units"
        )
    axes = find_axes(sample, survey)
    origin = middle + 0.3 * voxel_size * axes.sum(1)  # a wall through the middle is off the voxels' borders
    return Grid(torch.from_numpy(origin), voxel_size, torch.from_numpy(axes))
