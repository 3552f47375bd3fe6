"""The nearest point of a triangle mesh, through a bounding volume hierarchy.

It has a tree of its own: that of `meshing` is quicker to build, but its loose boxes make this search 3 times slower.
"""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from ..budget import reserve
from ..compiling import kernel
from ..sparse.jit import launch
from ..vectors import Vector

LEAF = 4  # triangles
SLACK = 0.005  # the share by which a distance may be too long. From afar, much of a wall is almost as near
BATCH = 256  # queries that a thread takes at a time
FACE_BYTES = 150


@dataclass(frozen=True)
class TriangleTree:
    """A complete binary tree. Node n has the children 2n and 2n + 1, and each leaf the next few triangles."""

    rows: np.ndarray  # (F,) of the faces, in the leaves' order
    corners: np.ndarray  # (F, 3, 3) likewise
    boxes: np.ndarray  # (2 * leaves, 2, 3)

    @classmethod
    def of(cls, vertices: np.ndarray, faces: np.ndarray) -> Self:
        reserve(FACE_BYTES * len(faces), "measuring distances")
        leaves = 1 << ((len(faces) - 1) // LEAF).bit_length()
        rows = _split_order(sum(vertices[corner] for corner in faces.T), leaves * LEAF)
        corners = vertices[faces[rows]]
        return cls(rows, corners, _boxes(corners, leaves))

    def nearest(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (M, 3) places, the (M,) nearest faces and the (M, 3) barycentric weights of the nearest points."""
        found, weights = np.zeros(len(xyz), np.int64), np.zeros((len(xyz), 3), np.float32)
        launch(_search, self.boxes, self.corners, np.ascontiguousarray(xyz), found, weights)
        return self.rows[found], weights


@kernel()
def _split_order(centres: np.ndarray, span: int) -> np.ndarray:
    """Rows of (F, 3) centres. Each run of `span`, then of half as many and so on, is parted along its longest side."""
    rows = np.arange(len(centres))
    while span > LEAF:
        for start in range(0, len(rows) - span // 2, span):
            _part(centres, rows, start, start + span // 2, min(start + span, len(rows)) - 1)
        span //= 2
    return rows


@kernel()
def _part(centres: np.ndarray, rows: np.ndarray, first: int, middle: int, last: int) -> None:
    """Hoare's selection, in place: none before the middle lies farther along the run's longest side than one after."""
    axis, longest = 0, -1.0
    for side in range(3):
        low, high = np.inf, -np.inf
        for i in range(first, last + 1):
            low, high = min(low, centres[i, side]), max(high, centres[i, side])
        if high - low > longest:
            axis, longest = side, high - low
    while first < last:
        pivot, i, j = centres[middle, axis], first, last
        while i <= j:
            while centres[i, axis] < pivot:
                i += 1
            while centres[j, axis] > pivot:
                j -= 1
            if i <= j:
                rows[i], rows[j] = rows[j], rows[i]
                for side in range(3):
                    centres[i, side], centres[j, side] = centres[j, side], centres[i, side]
                i, j = i + 1, j - 1
        first, last = i if j < middle else first, j if middle < i else last


def _boxes(corners: np.ndarray, leaves: int) -> np.ndarray:
    """A box without triangles is inside out, and so infinitely far from anywhere."""
    boxes, starts = np.empty((2 * leaves, 2, 3), np.float32), np.arange(0, 3 * len(corners), 3 * LEAF)
    for ends, extreme, empty in ((boxes[:, 0], np.minimum, np.inf), (boxes[:, 1], np.maximum, -np.inf)):
        ends[:] = empty
        ends[leaves : leaves + len(starts)] = extreme.reduceat(corners.reshape(-1, 3), starts)
        for count in leaves >> np.arange(1, leaves.bit_length()):
            ends[count : 2 * count] = extreme(ends[2 * count : 4 * count : 2], ends[2 * count + 1 : 4 * count : 2])
    return boxes


@kernel(parallel=True)
def _search(
    boxes: np.ndarray, corners: np.ndarray, xyz: np.ndarray, found: np.ndarray, weights: np.ndarray, threads: int
) -> None:
    leaves = len(boxes) // 2
    for thread in numba.prange(threads):
        nodes, bounds = np.empty(64, np.int64), np.empty(64)  # a stack, with the nearer child on top
        for start in range(thread * BATCH, len(xyz), threads * BATCH):
            for query in range(start, min(start + BATCH, len(xyz))):
                place = np.float64(xyz[query, 0]), np.float64(xyz[query, 1]), np.float64(xyz[query, 2])
                nodes[0], bounds[0], depth, best = 1, 0, 1, np.inf
                while depth:
                    depth -= 1
                    node = nodes[depth]
                    if bounds[depth] >= best * (1 - 2 * SLACK):
                        continue
                    if node < leaves:
                        left, right = _to_box(boxes, 2 * node, place), _to_box(boxes, 2 * node + 1, place)
                        nodes[depth], bounds[depth] = 2 * node + (left <= right), max(left, right)
                        nodes[depth + 1], bounds[depth + 1] = 2 * node + (left > right), min(left, right)
                        depth += 2
                        continue
                    for row in range((node - leaves) * LEAF, min((node - leaves + 1) * LEAF, len(corners))):
                        square, s, t = _to_triangle(corners, row, place)
                        if square < best:
                            best, found[query] = square, row
                            weights[query, 0], weights[query, 1], weights[query, 2] = 1 - s - t, s, t


@numba.njit(forceinline=True)
def _to_box(boxes: np.ndarray, node: int, place: Vector) -> float:
    """The squared distance."""
    x = max(boxes[node, 0, 0] - place[0], place[0] - boxes[node, 1, 0], 0.0)
    y = max(boxes[node, 0, 1] - place[1], place[1] - boxes[node, 1, 1], 0.0)
    z = max(boxes[node, 0, 2] - place[2], place[2] - boxes[node, 1, 2], 0.0)
    return x * x + y * y + z * z


@numba.njit(forceinline=True)
def _to_triangle(corners: np.ndarray, row: int, place: Vector) -> tuple[float, float, float]:
    """The least squared distance to a + s (b - a) + t (c - a) within a triangle, and that s and t."""
    uu = uv = vv = up = vp = pp = 0.0
    for axis in range(3):
        a = np.float64(corners[row, 0, axis])
        u, v, p = corners[row, 1, axis] - a, corners[row, 2, axis] - a, place[axis] - a
        uu, uv, vv, up, vp, pp = uu + u * u, uv + u * v, vv + v * v, up + u * p, vp + v * p, pp + p * p
    area, s, t = uu * vv - uv * uv, vv * up - uv * vp, uu * vp - uv * up
    if s > 0 and t > 0 and s + t < area:
        return pp - (s * up + t * vp) / area, s / area, t / area
    s, t, w = _clamped(up, uu), _clamped(vp, vv), _clamped(vp - up + uu - uv, uu + vv - 2 * uv)
    first, second = pp + s * (s * uu - 2 * up), pp + t * (t * vv - 2 * vp)
    third = pp + (1 - w) * ((1 - w) * uu + 2 * w * uv - 2 * up) + w * (w * vv - 2 * vp)
    if third < min(first, second):
        return third, 1 - w, w
    return (first, s, 0.0) if first < second else (second, 0.0, t)


@numba.njit(forceinline=True, error_model="numpy")
def _clamped(part: float, whole: float) -> float:
    return min(max(part, 0.0), whole) / max(whole, 1e-30)
