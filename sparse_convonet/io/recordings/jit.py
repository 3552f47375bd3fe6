"""What the kernels here share. They do without `sparse.jit`, which needs torch."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numba
import numpy as np

T = TypeVar("T")
Vector = tuple[float, float, float]


def kernel(function: Callable[..., T]) -> Callable[..., T]:
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # nowhere is writable, so each process compiles
        dispatcher.enable_caching()
    return dispatcher


@kernel
def transform(m: np.ndarray, point: Vector) -> Vector:
    """A point through the first three rows of a matrix."""
    x, y, z = point
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )
