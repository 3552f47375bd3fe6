"""Triangles to pixels."""

import numba
import numpy as np

from ..compiling import kernel


@kernel()
def rasterise(
    corners: np.ndarray, faces: np.ndarray, top: float, skirting: float, front: np.ndarray, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest face at each pixel that survives the cuts, or -1, and the (H, W, 3) weights of its corners.

    Args:
        corners: (V, 5) column, row, nearness, distance along the floor, and height.
        top, skirting, front: the cuts of a `Camera`, with a (W,) front.
    """
    columns = len(front)
    nearest = np.full((rows, columns), -np.inf)
    shown, weights = np.full((rows, columns), -1, np.int32), np.zeros((rows, columns, 3), np.float32)
    for face in range(len(faces)):
        a, b, c = corners[faces[face, 0]], corners[faces[face, 1]], corners[faces[face, 2]]
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        if not 0 < abs(area) < np.inf:
            continue
        for y in _covered(a[1], b[1], c[1], rows):
            for x in _covered(a[0], b[0], c[0], columns):
                v = ((x - a[0]) * (c[1] - a[1]) - (y - a[1]) * (c[0] - a[0])) / area
                w = ((b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])) / area
                u = 1 - v - w
                nearness = u * a[2] + v * b[2] + w * c[2]
                if min(u, v, w) < -1e-9 or nearness <= nearest[y, x]:
                    continue
                away, height = u * a[3] + v * b[3] + w * c[3], u * a[4] + v * b[4] + w * c[4]
                if height <= top and (height <= skirting or away >= front[x]):
                    nearest[y, x], shown[y, x] = nearness, face
                    weights[y, x, 0], weights[y, x, 1], weights[y, x, 2] = u, v, w
    return shown, weights


@numba.njit(inline="always")
def _covered(a: float, b: float, c: float, count: int) -> range:
    """The pixels between three positions on one axis."""
    return range(
        int(np.ceil(min(max(min(a, b, c), 0), count))), int(np.floor(max(min(max(a, b, c), count - 1), -1))) + 1
    )
