"""Coordinates as lengths in one unit, which is what every model needs."""

from dataclasses import replace

import numpy as np

from ..budget import reserve
from ..errors import InputError
from ..geometry import bulk
from .cloud import Cloud

SAMPLE, PROBES, PART = 20_000, 300, 1 << 18
NEEDLE = 100  # height over width, beyond which a scan near the origin is taken for degrees under metres
NEGLIGIBLE = 1e-5  # of a scan's size: rounding that no voxel would notice
CROWDED = 10  # points within one step of rounding, at which the steps are about as large as the voxels would be


def in_lengths(cloud: Cloud, voxel_size: float | None = None) -> Cloud:
    """The cloud itself or, if its axes have different `units`, in metres. Unusable coordinates raise InputError."""
    if cloud.units is not None:
        reserve(cloud.points.nbytes, "converting to metres")
        sensors = None if cloud.sensors is None else cloud.sensors * cloud.units
        return replace(cloud, points=cloud.points * cloud.units, sensors=sensors, units=None)
    sample = cloud.points[np.random.default_rng(0).integers(len(cloud), size=SAMPLE)] if len(cloud) else cloud.points
    if len(sample := sample[bulk(sample)]):
        _check_degrees(sample)
        _check_rounding(cloud.points, sample, voxel_size or 0)
    return cloud


def _check_degrees(sample: np.ndarray) -> None:
    (*across, height), place = np.ptp(sample, axis=0), np.sort(abs(np.median(sample[:, :2], axis=0)))
    if 0 < NEEDLE * min(across) <= NEEDLE * max(across) < height and place[0] <= 90 and max(across) < place[1] <= 360:
        raise InputError("x and y look like degrees, and nothing says so: project the scan, or state its system in LAS")


def _check_rounding(points: np.ndarray, sample: np.ndarray, harmless: float) -> None:
    """Far from the origin, single precision leaves layers of points with more air between them than within."""
    from scipy.spatial import KDTree

    far = abs(np.median(sample, axis=0))
    steps = 2.0 ** (np.frexp(far)[1] - 24)
    on_steps = np.mean(abs(sample - steps * np.rint(sample / steps)) < steps / 10, axis=0) > 0.95  # also as text
    step, axis = (steps := steps * on_steps * (np.ptp(sample, axis=0) > 0)).max(), steps.argmax()
    if step <= max(harmless, NEGLIGIBLE * np.ptp(sample, axis=0).max()):
        return
    probes = np.unique(sample[: min(len(points) // 100 + 1, PROBES)], axis=0)
    tree, counts = KDTree(probes), np.zeros(len(probes))
    for part in np.array_split(points, len(points) // PART + 1):
        distances, nearest = tree.query(
            part[np.isfinite(part).all(axis=1)], [1, 2, 3], distance_upper_bound=1.05 * step
        )
        counts += np.bincount(nearest[(distances > 0) & (distances < np.inf)], minlength=len(probes))
    if np.median(counts) >= CROWDED:
        raise InputError(
            f"single precision has rounded {'xyz'[axis]}, which is near {far[axis]:,.0f}, to steps of {step:g}: "
            "export the scan again in double precision or nearer to the origin, or give voxels as large as the steps"
        )
