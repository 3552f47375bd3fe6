"""Points as tuples, which kernels keep in registers."""

import numpy as np

from ...compiling import kernel

Vector = tuple[float, float, float]


@kernel()
def transform(m: np.ndarray, point: Vector) -> Vector:
    """A point through the first three rows of a matrix."""
    x, y, z = point
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )
