"""Smooth random fields: the relief of ground and cloth, and the errors that neighbouring pixels share."""

import numba
import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from ..compiling import kernel

SIDE, BLUR = 32, 2.0  # of the periodic table, and of the Gaussian that smooths it, in its cells
PEAK = 2.5  # the most that noise deviates
_TABLE = gaussian_filter(np.random.default_rng(0).standard_normal((SIDE,) * 3), BLUR, mode="wrap")
TABLE = (PEAK * np.tanh((_TABLE - _TABLE.mean()) / _TABLE.std() / PEAK)).astype(np.float32)

inline = numba.njit(forceinline=True, fastmath={"contract", "nsz", "nnan"}, error_model="numpy")


def smooth_noise(rng: Generator, places: np.ndarray) -> np.ndarray:
    """(N,) values of a new field at (N, 3) places: white noise blurred over one unit, with a deviation of one."""
    return _noise_rows(places @ Rotation.random(rng=rng).as_matrix() + rng.uniform(0, SIDE, 3))


@kernel()
def _noise_rows(places: np.ndarray) -> np.ndarray:
    out = np.empty(len(places))
    for row in range(len(places)):
        out[row] = noise_at(places[row, 0], places[row, 1], places[row, 2])
    return out


@numba.njit(fastmath=True)
def noise_at(x: float, y: float, z: float) -> float:
    i, j, k = int(np.floor(BLUR * x)), int(np.floor(BLUR * y)), int(np.floor(BLUR * z))
    total = 0.0
    for corner in range(8):
        a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
        weight = corner_weight(BLUR * x - i, BLUR * y - j, BLUR * z - k, a, b, c)
        total += weight * TABLE[i + a & SIDE - 1, j + b & SIDE - 1, k + c & SIDE - 1]
    return total


@inline
def corner_weight(u: float, v: float, w: float, a: int, b: int, c: int) -> float:
    """The trilinear weight of corner (a, b, c) at (u, v, w) in a unit cell."""
    return (u if a else 1 - u) * (v if b else 1 - v) * (w if c else 1 - w)
