"""Keeping a scan's one pass within the memory there is."""

import logging

import psutil
from numpy.typing import ArrayLike

from ..errors import InputError
from ..models import PreparedScan, prepare
from ..sparse import keys

# Peak bytes of a process with the shipped model: a base, and costs for each point and each block of 2x2x2 voxels.
BASE, PER_POINT, PER_BLOCK = 600e6, 300, 9000


def prepare_within(
    budget: int | None, points: ArrayLike, directions: ArrayLike | None, voxel_size: float | None
) -> PreparedScan:
    """`prepare`, with larger voxels if the scan would not fit otherwise. A size that was asked for is never changed."""
    scan = prepare(points, directions, voxel_size)
    budget = _or_free(budget)
    fixed = BASE + PER_POINT * len(scan.points)
    if budget < 1.1 * fixed:
        raise InputError(f"{len(scan.points):,} points need more than the {budget / 1e9:.2g} GB of memory allowed")
    scale = 1.0
    while PER_BLOCK * len(keys.distinct(keys.pack((scan.points / (2 * scale)).floor().long()))) > budget - fixed:
        scale *= 1.15
    if scale == 1:
        return scan
    fitting = scale * scan.grid.voxel_size
    reason = f"voxels of {scan.grid.voxel_size:.3g} need more than {budget / 1e9:.2g} GB of memory"
    if voxel_size is not None:
        raise InputError(f"{reason}; {fitting:.3g} would fit")
    logging.getLogger(__name__).warning(f"{reason}, so they are {fitting:.3g} instead")
    return prepare(points, directions, fitting)


def check_fits(budget: int | None, features: float) -> None:
    """For a model whose resolution is fixed, and whose features take that many bytes."""
    if (needed := BASE + features) > (budget := _or_free(budget)):
        raise InputError(f"this model needs {needed / 1e9:.2g} GB of memory here, and {budget / 1e9:.2g} are allowed")


def _or_free(budget: int | None) -> int:
    return int(psutil.virtual_memory().available + BASE) if budget is None else budget
