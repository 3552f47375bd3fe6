"""From a scan as it comes to a scan that a network can read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import InputError
from ..geometry import unit
from ..io import Cloud, ScanLike, UpLike, as_rows, in_lengths, to_cloud, up_vector
from ..preprocess import FINER, align, by_parts, clean
from ..preprocess.directions import Sides
from ..sparse import Grid, dot, keys

MAX_STRAYS = 0.01  # the share of points that may lie beyond the grid's reach, and be dropped
RAYS = 400_000  # of the points, by which free space is told


@dataclass(frozen=True)
class PreparedScan:
    grid: Grid
    points: Tensor  # (N, 3) distinct, in voxel units and in random order
    directions: Tensor  # (N, 3) unit vectors into the air, or zeros
    typical: int = 1  # the voxel that suits most of the scan, in the grid's, which are the finest
    rays: Tensor | None = None  # (R, 2, 3) in voxel units, on the CPU: sensors, and points that they saw
    rows: np.ndarray | None = None  # on request: where the points came in the scan
    up: np.ndarray = field(default_factory=lambda: up_vector("z"))  # (3,) a unit vector in the scan's coordinates
    sides: Sides = "guessed"
    flip: bool = False  # the directions have been reversed, and guesses are to be

    @property
    def is_oriented(self) -> bool:
        return all(dot(part, part).all() for part in self.directions.split(1 << 16))

    @property
    def facts(self) -> dict[str, Any]:
        """What its field keeps of it."""
        return {"typical": self.typical, "rays": self.rays, "up": self.up, "sides": self.sides}

    def to(self, device: torch.device) -> "PreparedScan":
        return replace(
            self, grid=self.grid.to(device), points=self.points.to(device), directions=self.directions.to(device)
        )

    def __getitem__(self, rows: Tensor) -> "PreparedScan":
        return replace(self, points=self.points.index_select(0, rows), directions=self.directions.index_select(0, rows))


def prepare(
    scan: ScanLike,
    directions: ArrayLike | None = None,
    voxel_size: float | None = None,
    up: UpLike | None = None,
    finer: int = FINER,
    with_rows: bool = False,
    flip: bool = False,
) -> PreparedScan:
    """Drop NaN rows, duplicates and far strays, and lay a grid. The order of the rows makes no difference."""
    cloud = in_lengths(stored := to_cloud(scan), voxel_size)
    hints = cloud.normals if directions is None else as_rows(directions, "directions", np.float32)
    if hints is not None and len(hints) != len(cloud):
        raise InputError(f"there are {len(hints):,} directions for {len(cloud):,} points")
    found = clean(cloud.points, voxel_size, finer)
    alignment = align(found, hints, cloud.sensors, cloud.up if up is None else up, flip)
    axes, given = alignment.axes, alignment.directions
    # A wall through the middle is kept off the voxels' borders.
    origin = found.middle + 0.3 * found.typical * found.voxel_size * axes.sum(1)
    grid = Grid(torch.from_numpy(origin), found.voxel_size, torch.from_numpy(axes))
    local, rows = _within_reach(grid, found.xyz, found.rows)

    # Rays cross the air, so they contradict a flipped side.
    rays = None if flip else _rays(cloud, grid, found.xyz, rows[:RAYS], found.sensor)

    sign = -1 if flip else 1
    if given is not None:
        to_air = _units(lambda part: given(part) @ (sign * axes), rows)
    elif found.sensor is not None:
        eye = grid.to_voxels(torch.from_numpy(found.sensor[None])).numpy()
        to_air = _units(lambda part: sign * (eye - part), local)
    else:
        to_air = torch.zeros(3).expand(local.shape)
    return PreparedScan(
        grid.in_units(stored.units),
        torch.from_numpy(local),
        to_air,
        found.typical,
        rays,
        rows if with_rows else None,
        alignment.up,
        alignment.sides,
        flip,
    )


def _rays(cloud: Cloud, grid: Grid, xyz: np.ndarray, rows: np.ndarray, station: np.ndarray | None) -> Tensor | None:
    """(R, 2, 3) to some rows of the points, if most of them have a sensor or all were seen from one `station`."""
    if (sensors := station if cloud.sensors is None else cloud.sensors) is None:
        return None
    rays = np.stack([np.broadcast_to(sensors, xyz.shape)[rows], xyz.take(rows, axis=0)], axis=1)
    local = torch.cat([grid.to_voxels(torch.from_numpy(part)) for part in (rays, cloud.rays) if part is not None])
    known = local.flatten(1).sum(1).isfinite()
    return local[known] if 2 * known.sum() > len(local) else None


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
    return torch.from_numpy(by_parts(lambda part: unit(vectors(part)).astype(np.float32), rows))
