"""One order for a scan's points, whatever order they came in."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import InputError

MIN_POINTS = 32
STEPS = 10_007  # across a scan, of the places that are hashed: coarse enough that rounding errors change few
HASH = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)
PART = 1 << 14


def distinct_shuffled(xyz: np.ndarray) -> np.ndarray:
    """The rows of the distinct, finite points among (N, 3), shuffled by their places relative to each other.

    So any first few are a fair sample, and the same sample wherever the scan lies and whatever its units.
    """
    hashes = by_parts(_hashed, xyz)
    rows = _order(hashes)
    hashes = hashes[rows]
    finite = by_parts(lambda part: np.logical_and.reduce(np.isfinite(part.T.copy())), xyz)
    rows = rows[np.append(True, hashes[1:] != hashes[:-1]) & finite[rows]]
    del hashes
    if len(rows) < MIN_POINTS:
        raise InputError(f"a surface needs at least {MIN_POINTS} distinct, finite points; this scan has {len(rows)}")
    kept = np.zeros(len(xyz), bool)
    kept[rows] = True
    with np.errstate(invalid="ignore", over="ignore"):
        middle = np.array([_median(column[kept]) for column in xyz.T])
        step = _median(by_parts(lambda part: sum(np.abs(part - middle).T), xyz)[kept]) / STEPS
        return rows[_order(by_parts(lambda part: _hashed(np.rint((part - middle) / step)), xyz)[rows])]


def by_parts(function: Callable[[np.ndarray], Any], rows: np.ndarray) -> np.ndarray:
    """A function of each row, taken a few rows at a time so that its temporaries stay in cache."""
    empty = function(rows[:0])
    out = np.empty((len(rows), *empty.shape[1:]), empty.dtype)
    for start in range(0, len(rows), PART):
        out[start : start + PART] = function(rows[start : start + PART])
    return out


def _hashed(xyz: np.ndarray) -> np.ndarray:
    bits = (xyz.T + 0.0).copy().view(np.uint64)  # adding zero turns -0.0 into 0.0
    mixed = (bits ^ bits >> 32) * HASH[:, None]
    return ((mixed ^ mixed >> 29) * HASH[:, None]).sum(0)


def _order(hashes: np.ndarray) -> np.ndarray:
    """The rows of (N,) hashes, by their high bits. Sorting them with their rows in the low bits beats argsort."""
    low = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = hashes & ~low
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    packed &= low
    return packed.view(np.int64)


def _median(values: np.ndarray) -> float:
    values.partition(len(values) // 2)
    return values[len(values) // 2]
