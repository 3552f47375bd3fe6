"""LiDAR sweeps with poses as one cloud: a fair sample of each small cube, without what other sweeps saw through."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ...geometry import cell_corners, cell_keys
from ..cloud import Cloud
from ..contents import moved
from .poses import is_rigid, read_rows, read_trajectory
from .range_image import FAR, vote
from .tally import Tally

CELL, PER_CELL = 0.1, 24  # the most points that are kept in a cube of this size
MANY = 4_000_000  # points, beyond which a cube keeps fewer, down to one
BATCH = 1_000_000  # the fewest new points that are thinned at a time
BLOCK = FAR / 4  # the side of the cubes by which a sweep finds the points near it
log = logging.getLogger(__name__)


def sweep_poses(path: Path, sweeps: Sequence[Path]) -> np.ndarray:
    """(N, 4, 4) from each sweep's coordinates to the world's."""
    poses = read_trajectory(path)
    if len(poses) != len(sweeps):
        raise InputError(f"it has {len(poses):,} poses for {len(sweeps):,} sweeps: give one for each, in their order")
    # The poses of KITTI's odometry set, and those of KISS-ICP's loader for it, are those of its camera.
    calibration = sweeps[0].resolve().parent.parent / "calib.txt"
    if sweeps[0].suffix.lower() == ".bin" and calibration.is_file() and _advance_along_z(poses):
        for name, *values in read_rows(calibration):
            if name == "Tr:":
                to_camera = np.array([*values, 0, 0, 0, 1], float).reshape(4, 4)
                return np.linalg.inv(to_camera) @ poses @ to_camera
    return poses


def _advance_along_z(poses: np.ndarray) -> bool:
    """As a vehicle's camera does. A LiDAR's z is up."""
    poses = poses[[*map(is_rigid, poses)]]
    travel = abs(np.diff(poses[:, :3, 3], axis=0)[:, None] @ poses[:-1, :3, :3]).sum(axis=(0, 1))
    return travel[2] >= travel.sum() / 4


def fuse_sweeps(sweeps: Sequence[Path], poses: np.ndarray, read: Callable[[Path], Cloud | None]) -> Cloud:
    """Each file is read twice, and `read` gives None for one with no points."""
    tally, sample, used = Tally(len(sweeps)), Sample(), []
    for number, (path, pose) in enumerate(zip(sweeps, poses, strict=True), start=1):
        log.info(f"reading sweep {number:,} of {len(sweeps):,}")
        if not is_rigid(pose):
            tally.no_pose += 1
        elif not (sweep := _returns(read(path))):
            tally.no_depth += 1
        else:
            sample.add(replace(moved(sweep, pose), sensors=pose[:3, 3], up=None))  # its own was the sensor's
            used.append((path, pose))
    tally.check()
    tally.warn(sweeps[0].parent)
    cloud = sample.thin()
    votes, blocks = np.zeros(len(cloud), np.int32), Cubes(cloud.points)
    for number, (path, pose) in enumerate(used, start=1):
        log.info(f"carving with sweep {number:,} of {len(used):,}")
        if sweep := _returns(read(path)):
            vote(cloud.points, votes, blocks.near(pose[:3, 3]), sweep.points, np.linalg.inv(pose))
    return cloud[votes >= 0]


def _returns(sweep: Cloud | None) -> Cloud | None:
    """Drivers write a ray that had no return as the origin."""
    return sweep and sweep[np.flatnonzero(sweep.points.any(axis=1))]


class Cubes:
    """Points by large cubes, so that a sweep costs no more on a long drive than on a short one."""

    def __init__(self, points: np.ndarray) -> None:
        keys = cell_keys((points - points[0]) / BLOCK)
        order = np.argsort(keys, kind="stable")
        blocks, starts = np.unique(keys[order], return_index=True)
        self.centres, self.rows = points[0] + BLOCK * (cell_corners(blocks) + 0.5), np.split(order, starts[1:])

    def near(self, sensor: np.ndarray) -> np.ndarray:
        """The rows of all points within `FAR`, and of some more."""
        reached = np.flatnonzero(np.linalg.norm(self.centres - sensor, axis=1) < FAR + BLOCK)
        return np.concatenate([np.empty(0, int), *(self.rows[block] for block in reached)])


class Sample:
    """A reservoir for each cube, which prefers points that were seen from nearby."""

    def __init__(self) -> None:
        self.rng, self.per_cell = np.random.default_rng(0), PER_CELL
        self.parts: list[tuple[Cloud, np.ndarray, np.ndarray]] = []  # points, their cubes and their costs

    def add(self, sweep: Cloud) -> None:
        cells = np.zeros(len(sweep), np.int64)
        for axis in sweep.points.T:  # borders are blurred, or a cube beside a wall would fill with its noise
            cells = cells << 21 ^ np.floor(axis / CELL + self.rng.random(len(axis))).astype(np.int64) & (1 << 21) - 1
        costs = np.square(sweep.points - sweep.sensors).sum(axis=1) * self.rng.random(len(sweep))
        self.parts.append((sweep, cells, costs))
        kept, *new = (len(part[0]) for part in self.parts)
        if sum(new) > max(BATCH, kept // 2):
            self.thin()

    def thin(self) -> Cloud:
        clouds, cell_parts, cost_parts = zip(*self.parts, strict=True)
        reserve(200 * sum(map(len, clouds)), "joining its sweeps")
        cells, costs = np.concatenate(cell_parts), np.concatenate(cost_parts)
        order = np.lexsort([costs, cells])
        ranks = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
        while self.per_cell > 1 and np.count_nonzero(ranks < self.per_cell) > MANY:
            self.per_cell -= 1
        rows = order[ranks < self.per_cell]
        self.parts = [(Cloud.merge(clouds)[rows], cells[rows], costs[rows])]
        return self.parts[0][0]
