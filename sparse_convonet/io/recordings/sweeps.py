"""LiDAR sweeps with poses as one cloud: a fair sample of each small cube, without what other sweeps saw through."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...fusion.cubes import Cubes
from ...fusion.range_image import vote
from ...fusion.reservoir import Reservoir
from ..cloud import Cloud
from ..contents import moved
from .poses import is_rigid, read_rows, read_trajectory
from .tally import Tally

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
    tally, reservoir, clouds, used = Tally(len(sweeps)), Reservoir(), [], []
    for number, (path, pose) in enumerate(zip(sweeps, poses, strict=True), start=1):
        log.info(f"reading sweep {number:,} of {len(sweeps):,}")
        if not is_rigid(pose):
            tally.no_pose += 1
        elif not (sweep := _returns(read(path))):
            tally.no_depth += 1
        else:
            clouds.append(replace(moved(sweep, pose), sensors=pose[:3, 3], up=None))  # its own was the sensor's
            reservoir.add(clouds[-1].points, pose[:3, 3])
            used.append((path, pose))
            if reservoir.is_full:
                _thin(clouds, reservoir)
    tally.check()
    tally.warn(sweeps[0].parent)
    _thin(clouds, reservoir)
    [cloud] = clouds
    votes, blocks = np.zeros(len(cloud), np.int32), Cubes(cloud.points)
    for number, (path, pose) in enumerate(used, start=1):
        log.info(f"carving with sweep {number:,} of {len(used):,}")
        if sweep := _returns(read(path)):
            vote(cloud.points, votes, blocks.near(pose[:3, 3]), sweep.points, np.linalg.inv(pose))
    return cloud[votes >= 0]


def _thin(clouds: list[Cloud], reservoir: Reservoir) -> None:
    """Leave one cloud, of the points that the reservoir keeps."""
    rows = reservoir.thin()
    clouds[:] = [Cloud.merge(clouds)[rows]]


def _returns(sweep: Cloud | None) -> Cloud | None:
    """Drivers write a ray that had no return as the origin."""
    return sweep and sweep[np.flatnonzero(sweep.points.any(axis=1))]
