"""Scenes as unions of solids with signed distances, which give exact occupancy and exact ray hits.

Every part is the same shape: a rounded rectangle, optionally hollow and tapered, extruded along its own z and
bevelled. That covers boxes, cushions, cylinders, cones, spheres, tubes and rings.
"""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.typing import ArrayLike

from ..sparse.jit import kernel

# A part is a row of numbers, and a shape is (P, COLUMNS). The rows of AXES are the part's own axes.
CENTRE, AXES, HALF, CORNER, BEVEL, WALL, TAPER, COLUMNS = 0, 3, 12, 15, 16, 17, 18, 19
Shape = np.ndarray
TOUCH = 1e-4  # metres from a surface at which a ray has hit it


def part(
    centre: ArrayLike, size: ArrayLike, corner: float = 0, bevel: float = 0, wall: float = 0, taper: float = 0
) -> Shape:
    """A solid that fills a box of `size`. Radii are clipped to fit, so a large `corner` makes a cylinder.

    `wall` is the thickness of a hollow part's side, and `taper` how much it narrows for each unit of height.
    """
    x, y, z = half = np.asarray(size) / 2
    bevel = min(bevel, x, y, z, wall / 2 or np.inf)
    corner = min(max(corner, bevel), x, y)
    return np.concatenate([np.asarray(centre), np.eye(3).ravel(), half, [corner, bevel, wall, taper]])[None]


def block(low: ArrayLike, high: ArrayLike, **rounding: float) -> Shape:
    return part(np.add(low, high) / 2, np.abs(np.subtract(high, low)), **rounding)


def rod(start: ArrayLike, end: ArrayLike, thickness: float, **rounding: float) -> Shape:
    x, y, z = span = np.subtract(end, start)
    upright = part((0, 0, 0), (thickness, thickness, float(np.linalg.norm(span))), **rounding)
    return moved(upright, np.add(start, end) / 2, np.arctan2(x, -y), np.arctan2(np.hypot(x, y), z))


def moved(shape: Shape, shift: ArrayLike = (0, 0, 0), yaw: float = 0, pitch: float = 0) -> Shape:
    """Pitched about x, turned about z, then shifted."""
    c, s, cp, sp = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch)
    rotation = np.array([[c, -s * cp, s * sp], [s, c * cp, -c * sp], [0, sp, cp]])
    vectors = shape[:, :HALF].reshape(-1, 4, 3) @ rotation.T
    vectors[:, 0] += shift
    return np.hstack([vectors.reshape(-1, HALF), shape[:, HALF:]])


def join(*shapes: Shape) -> Shape:
    return np.concatenate(shapes)


def part_bounds(shape: Shape) -> np.ndarray:
    """(P, 2, 3) low and high corners of boxes around the parts."""
    half = shape[:, HALF:CORNER] + np.abs(shape[:, [TAPER]] * shape[:, [HALF + 2]]) * (1, 1, 0)
    reach = np.einsum("pi,pij->pj", half, np.abs(shape[:, AXES:HALF].reshape(-1, 3, 3))) + 2 * TOUCH
    return np.stack([shape[:, :AXES] - reach, shape[:, :AXES] + reach], axis=1)


def bounds(shape: Shape) -> np.ndarray:
    """(2, 3) low and high corners of a box around the shape."""
    boxes = part_bounds(shape)
    return np.stack([boxes[:, 0].min(0), boxes[:, 1].max(0)])


class Scene:
    """The union of some shapes. Each shape's box spares rays and queries the visit to its parts."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        parts = join(*shapes)
        part_boxes, starts = part_bounds(parts), np.cumsum([0, *map(len, shapes)])
        lows, highs = (
            np.minimum.reduceat(part_boxes[:, 0], starts[:-1]),
            np.maximum.reduceat(part_boxes[:, 1], starts[:-1]),
        )
        self._arrays = parts, part_boxes, np.stack([lows, highs], axis=1), starts

    def thickened(self, sheets: float, rods: float = 0, rounding: float = 0) -> "Scene":
        """The same scene with no sheet or rod thinner than these, and no edge sharper than `rounding`."""
        parts, _, _, starts = self._arrays
        parts = parts.copy()
        half = parts[:, HALF:CORNER]
        half[:] = np.maximum(
            half, np.where(np.median(half, axis=1, keepdims=True) < rods / 2, rods, 0).clip(sheets) / 2
        )
        growth = np.maximum(sheets - parts[:, [WALL]], 0) * (parts[:, [WALL]] > 0)
        parts[:, [HALF, HALF + 1, CORNER, WALL]] += growth * (0.5, 0.5, 0.5, 1)
        roundest = np.minimum(half.min(1), np.where(parts[:, WALL] > 0, parts[:, WALL] / 2, np.inf))
        parts[:, BEVEL] = np.maximum(parts[:, BEVEL], np.minimum(rounding, roundest))
        parts[:, CORNER] = np.maximum(parts[:, CORNER], parts[:, BEVEL])
        return Scene(np.split(parts, starts[1:-1]))

    def occupancy(self, points: np.ndarray, softness: float = 1e-9) -> np.ndarray:
        """(N,) for (N, 3) points: 1 inside, 0 outside, passing 0.5 at the surface in a sigmoid of width `softness`."""
        return _occupancy(*self._arrays, np.ascontiguousarray(points, float), softness)

    def cast(self, eye: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N,) distances from `eye` along (N, 3) unit rays, infinite for a miss, and the (N, 3) normals there."""
        parts, part_boxes, boxes, starts = self._arrays
        x, y, z = map(float, eye)
        return _cast(parts, part_boxes - eye, boxes - eye, starts, (x, y, z), np.ascontiguousarray(rays))


_inline = numba.njit(forceinline=True, fastmath={"contract", "nsz", "nnan"}, error_model="numpy")


@_inline
def _rounded(u: float, v: float, radius: float) -> float:
    """The distance to a rounded corner, from the distances to its two sides."""
    u, v = u + radius, v + radius
    return np.sqrt(max(u, 0) ** 2 + max(v, 0) ** 2) + min(max(u, v), 0) - radius


@_inline
def _distance(parts: np.ndarray, i: int, x: float, y: float, z: float) -> float:
    x, y, z = x - parts[i, CENTRE], y - parts[i, CENTRE + 1], z - parts[i, CENTRE + 2]
    u = x * parts[i, AXES] + y * parts[i, AXES + 1] + z * parts[i, AXES + 2]
    v = x * parts[i, AXES + 3] + y * parts[i, AXES + 4] + z * parts[i, AXES + 5]
    w = x * parts[i, AXES + 6] + y * parts[i, AXES + 7] + z * parts[i, AXES + 8]
    side = _rounded(abs(u) - parts[i, HALF], abs(v) - parts[i, HALF + 1], parts[i, CORNER])
    if parts[i, TAPER]:
        side = (side + parts[i, TAPER] * w) / np.sqrt(1 + parts[i, TAPER] ** 2)
    if parts[i, WALL]:
        side = max(side, -side - parts[i, WALL])
    return _rounded(side, abs(w) - parts[i, HALF + 2], parts[i, BEVEL])


@_inline
def _gap(boxes: np.ndarray, i: int, x: float, y: float, z: float) -> float:
    below = max(boxes[i, 0, 0] - x, boxes[i, 0, 1] - y, boxes[i, 0, 2] - z)
    return max(below, x - boxes[i, 1, 0], y - boxes[i, 1, 1], z - boxes[i, 1, 2])


@_inline
def _span(boxes: np.ndarray, i: int, slowness: tuple[float, float, float]) -> tuple[float, float]:
    """Where a ray from the origin enters and leaves a box."""
    enter, leave = 0.0, 1e9
    for axis in range(3):
        low, high = boxes[i, 0, axis] * slowness[axis], boxes[i, 1, axis] * slowness[axis]
        enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
    return enter, leave


@kernel()
def _occupancy(
    parts: np.ndarray, part_boxes: np.ndarray, boxes: np.ndarray, starts: np.ndarray, points: np.ndarray, soft: float
) -> np.ndarray:
    out = np.empty(len(points), np.float32)
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        most = total = 0.0
        for shape in range(len(boxes)):
            if _gap(boxes, shape, x, y, z) < 8 * soft:
                for i in range(starts[shape], starts[shape + 1]):
                    if _gap(part_boxes, i, x, y, z) < 8 * soft:
                        share = 0.5 - 0.5 * np.tanh(_distance(parts, i, x, y, z) / (2 * soft))
                        most, total = max(most, share), total + share
        out[n] = most if most < 0.5 else min(total, 1)  # inside, two touching faces add up to solid
    return out


@kernel()
def _cast(
    parts: np.ndarray,
    part_boxes: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    eye: tuple[float, float, float],
    rays: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sphere tracing, one part at a time and only within its box. The boxes are relative to the eye."""
    depths, normals = np.full(len(rays), np.inf), np.zeros((len(rays), 3))
    for n in range(len(rays)):
        dx, dy, dz = rays[n, 0], rays[n, 1], rays[n, 2]
        slowness, nearest, hit = (1 / (dx + 1e-30), 1 / (dy + 1e-30), 1 / (dz + 1e-30)), 1e9, -1
        for shape in range(len(boxes)):
            t, leave = _span(boxes, shape, slowness)
            for i in range(starts[shape], starts[shape + 1] if t < min(leave, nearest) else 0):
                t, leave = _span(part_boxes, i, slowness)
                while t < min(leave, nearest):
                    step = _distance(parts, i, eye[0] + t * dx, eye[1] + t * dy, eye[2] + t * dz)
                    t += step
                    if step < TOUCH and t < nearest:
                        nearest, hit = t, i
        if hit >= 0:
            x, y, z, h = eye[0] + nearest * dx, eye[1] + nearest * dy, eye[2] + nearest * dz, 1e-6
            here = _distance(parts, hit, x, y, z)
            depths[n] = nearest
            normals[n, 0] = (_distance(parts, hit, x + h, y, z) - here) / h
            normals[n, 1] = (_distance(parts, hit, x, y + h, z) - here) / h
            normals[n, 2] = (_distance(parts, hit, x, y, z + h) - here) / h
    return depths, normals
