"""Vectors as tuples, which kernels keep in registers."""

import numpy as np

from .compiling import inlined, kernel

Vector = tuple[float, float, float]


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def point(vertices: np.ndarray, row: int) -> Vector:
    i = np.uint64(row)  # spares a check for negative indices
    return np.float64(vertices[i, 0]), np.float64(vertices[i, 1]), np.float64(vertices[i, 2])


@kernel()
def transform(m: np.ndarray, point: Vector) -> Vector:
    """A point through the first three rows of a matrix."""
    x, y, z = point
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )
