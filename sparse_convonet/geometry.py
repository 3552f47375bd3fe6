"""Directions and extents in space: how up is named, the turn that stands a scan upright, its bulk, and grid cells."""

from contextlib import suppress
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

Up = Literal["x", "y", "z", "-x", "-y", "-z"]
type UpLike = ArrayLike  # an axis's name, or a vector of any length: three numbers, or text such as "0,-2,1"
UPS: tuple[Up, ...] = get_args(Up)
SAMPLE = 30_000
CELLS = 1 << 21  # that a key tells apart along each axis


def unit(vectors: np.ndarray) -> np.ndarray:
    """(N, 3) vectors of length one, or zero for those that have no direction."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=float))[:, None]
    return np.divide(vectors, lengths, out=np.zeros(vectors.shape), where=np.isfinite(lengths) & (lengths > 0))


def up_vector(up: UpLike) -> np.ndarray:
    """A (3,) unit vector."""
    if isinstance(up, str) and up in UPS:
        return np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1) + 0.0
    with suppress(TypeError, ValueError):
        vector = np.asarray(up.split(",") if isinstance(up, str) else up, float)
        if vector.shape == (3,) and 0 < (largest := abs(vector).max()) < np.inf:
            return vector / largest / np.linalg.norm(vector / largest)
    shown = " ".join(repr(up).split())
    raise InputError(f"up must be one of {', '.join(UPS)}, or a direction such as 0.1,-0.9,0.4, not {shown:.60}")


def upright(up: UpLike, to: Literal["y", "z"] = "z") -> np.ndarray:
    """The (3, 3) rotation that turns `up` into the axis `to`, by the shortest way."""
    start, end = up_vector(up), up_vector(to)
    if start @ end < 1e-6 - 1:  # every way is as short
        over = np.diag([1.0, -1, -1])
        return upright(over @ start, to) @ over
    cross = np.cross(np.eye(3), np.cross(start, end))
    return np.eye(3) + cross + cross @ cross / (1 + start @ end)


def nearest_axis(direction: np.ndarray) -> Up:
    return max(UPS, key=lambda axis: up_vector(axis) @ direction)


def bulk(points: np.ndarray) -> np.ndarray:
    """An (N,) mask of (N, 3) points without NaN rows and the far strays that would stretch a bounding box."""
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        return finite
    low, high = np.quantile(points[finite][:: finite.sum() // SAMPLE + 1], [0.02, 0.98], axis=0)
    reach = (high - low).max()
    return ((points >= low - reach) & (points <= high + reach)).all(axis=1)


def cell_keys(points: np.ndarray) -> np.ndarray:
    """(N,) integers that name the unit cell of each of (N, 3) points. Beyond a million cells out, the last serves."""
    x, y, z = np.floor(points).clip(-CELLS // 2, CELLS // 2 - 1).astype(np.int64).T + CELLS // 2
    return (x * CELLS + y) * CELLS + z


def cell_corners(keys: np.ndarray) -> np.ndarray:
    """The (N, 3) lowest corners of those cells."""
    return keys[:, None] // [CELLS**2, CELLS, 1] % CELLS - CELLS // 2
