"""A scan as it comes, put in order and mended, with the voxel size that suits it."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .depth_steps import FRAME, without_depth_steps
from .order import distinct_shuffled
from .patches import Patches
from .viewpoint import find_sensor

SAMPLE = 100_000
MIN_VOXELS_ACROSS = 4
FINER = 2  # levels, by which the finest voxel lies below the typical one
REACH = 30_000  # finest voxels: a scan that reaches farther gets none below its typical one


@dataclass(frozen=True)
class CleanScan:
    xyz: np.ndarray  # (N, 3) row for row as they came
    rows: np.ndarray  # those that count, in random order
    patches: Patches
    sensor: np.ndarray | None  # (3,) for a scan from one place
    middle: np.ndarray  # (3,)
    voxel_size: float  # the finest
    typical: int  # so many of them make the voxel that suits most of the scan


def clean(xyz: np.ndarray, voxel_size: float | None = None, finer: int = FINER) -> CleanScan:
    """For (N, 3) points, which are left as they are. A `voxel_size` that is given is checked."""
    rows = distinct_shuffled(xyz)
    patches, sample = Patches.of(xyz, rows), xyz.take(rows[:SAMPLE], axis=0)
    sensor = find_sensor(sample, patches)
    if sensor is not None and len(rows) <= FRAME:
        rays = without_depth_steps(xyz[rows] - sensor, patches.voxel_size)
        if rays is not None:
            xyz = xyz.copy()
            xyz[rows] = rays + sensor
            patches = Patches.of(xyz, rows, thinning=1.5)
    few = sample[: SAMPLE // 5]
    middle = np.median(few, axis=0)
    typical = _suitable(None, few - middle, patches)
    if voxel_size is None:
        fits = np.quantile(abs(few - middle), 0.999) < REACH * typical / 2**finer
        voxel_size = typical / 2 ** (finer * fits)
    else:
        voxel_size = _suitable(voxel_size, few - middle, patches)
    return CleanScan(
        xyz, rows, patches, sensor, middle, voxel_size, 1 << int(np.clip(np.log2(typical / voxel_size), 0, finer))
    )


def _suitable(voxel_size: float | None, centred: np.ndarray, patches: Patches) -> float:
    distances = np.abs(centred).max(1)
    core = centred[distances <= np.quantile(distances, 0.95)]
    few = core[:2000]  # for more, BLAS would start threads that spin long after, and fight torch's
    length, breadth, _ = np.linalg.svd(few - few.mean(0), compute_uv=False) / np.sqrt(len(few))
    if breadth <= max(1e-9 * length, min(1e-2 * length, patches.voxel_size)):
        raise InputError("the points lie on one line, so they have no surface")
    least, most = patches.spacing / 8, np.ptp(core, axis=0).max() / MIN_VOXELS_ACROSS
    if voxel_size is None:
        return min(patches.voxel_size, most)
    if not least <= voxel_size <= most:
        raise InputError(
            f"a voxel size of {voxel_size:g} does not suit this scan: use {least:.2g} to {most:.2g}, in its own units"
        )
    return voxel_size
