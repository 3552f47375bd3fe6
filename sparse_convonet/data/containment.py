"""Which points are inside a mesh, by counting where lines through them cross it."""

import numba
import numpy as np
from scipy.spatial.transform import Rotation

from ..compiling import kernel

STABS = Rotation.random(9, np.random.default_rng(7)).as_matrix()  # frames whose z axes line up with nothing


def inside_closed(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N,) for (F, 3, 3) triangles and (N, 3) points: an odd number of crossings both ways, as the paper counts."""
    return (crossings(triangles, points) % 2).all(1)


def inside_any(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The same for a mesh with holes, overlapping parts or flipped faces: no ray escapes, or most cross it oddly."""
    counts = np.hstack([crossings(triangles @ turn, points @ turn) for turn in STABS])
    return counts.all(1) | ((counts % 2).mean(1) > 0.55)


def crossings(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 2) counts of the triangles below and above each point, along z."""
    counts = np.zeros((len(points), 2), np.int32)
    if len(points) and len(triangles):
        low, side = points[:, :2].min(0).astype(float), int(np.sqrt(len(points) / 2)) + 1
        scale = (side - 0.5) / np.maximum(points[:, :2].max(0) - low, 1e-9)
        cells = ((points[:, :2] - low) * scale).astype(np.int64) @ [side, 1]
        order = cells.argsort()
        starts = np.searchsorted(cells[order], np.arange(side**2 + 1))
        counts[order] = _count(np.array(triangles, float), points[order].astype(float), starts, low, scale, side)
    return counts


@kernel()
def _count(
    triangles: np.ndarray, points: np.ndarray, starts: np.ndarray, low: np.ndarray, scale: np.ndarray, side: int
) -> np.ndarray:
    """The points are sorted by their cell of a grid in xy, so each triangle visits only those under its box."""
    counts = np.zeros((len(points), 2), np.int32)
    for corners in triangles:
        (ax, ay, az), (bx, by, bz), (cx, cy, cz) = corners[0], corners[1], corners[2]
        ux, uy, uz, vx, vy, vz = bx - ax, by - ay, bz - az, cx - ax, cy - ay, cz - az
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        first_y, last_y = _span(min(ay, by, cy), max(ay, by, cy), low[1], scale[1], side)
        first_x, last_x = _span(min(ax, bx, cx), max(ax, bx, cx), low[0], scale[0], side)
        for row in range(first_x, last_x + 1 if nz else 0):
            for n in range(starts[row * side + first_y], starts[row * side + last_y + 1]):
                x, y, z = points[n]
                if _passes(ax, ay, bx, by, x, y) ^ _passes(bx, by, cx, cy, x, y) ^ _passes(cx, cy, ax, ay, x, y):
                    counts[n, int(az - (nx * (x - ax) + ny * (y - ay)) / nz > z)] += 1
    return counts


@numba.njit(inline="always")
def _span(least: float, most: float, low: float, scale: float, side: int) -> tuple[int, int]:
    return int(min(max((least - low) * scale, 0), side - 1)), int(min(max((most - low) * scale, 0), side - 1))


@numba.njit(inline="always")
def _passes(ax: float, ay: float, bx: float, by: float, x: float, y: float) -> bool:
    """Whether an edge passes to the right of a point. Both its triangles get one answer, so neither counts twice."""
    if ay > by:
        ax, ay, bx, by = bx, by, ax, ay
    return ay <= y < by and (x - ax) * (by - ay) < (bx - ax) * (y - ay)
