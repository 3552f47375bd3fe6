"""Scenes as unions of solids with signed distances, which give exact occupancy and exact ray hits.

Every part is the same shape: a rounded rectangle, optionally hollow and tapered, extruded along its own z and
bevelled. That covers boxes, cushions, cylinders, cones, spheres, tubes and rings. A part may also carry a random
relief, or hold a mesh as a grid of distances.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..noise import PEAK
from .tracing import AXES, BEVEL, CELL, COLUMNS, CORNER, GRID, HALF, RELIEF, TAPER, TOUCH, WALL, cast, occupancy

Shape = np.ndarray  # (P, COLUMNS): a row for each part
NO_GRIDS = np.zeros((0, 0), np.int16)


def part(
    centre: ArrayLike, size: ArrayLike, corner: float = 0, bevel: float = 0, wall: float = 0, taper: float = 0
) -> Shape:
    """A solid that fills a box of `size`. Radii are clipped to fit, so a large `corner` makes a cylinder.

    `wall` is the thickness of a hollow part's side, and `taper` how much it narrows for each unit of height.
    """
    x, y, z = half = np.asarray(size) / 2
    bevel = min(bevel, x, y, z, wall / 2 or np.inf)
    corner = min(max(corner, bevel), x, y)
    row = np.concatenate([np.asarray(centre), np.eye(3).ravel(), half, [corner, bevel, wall, taper]])
    return np.concatenate([row, np.zeros(COLUMNS - len(row))])[None]


def gridded(row: int, nodes: ArrayLike, cell: float) -> Shape:
    """A part around the origin whose distances are that row of its scene's grids, with (3,) nodes `cell` apart."""
    shape = part((0, 0, 0), np.subtract(nodes, 1) * cell)
    shape[:, [GRID, CELL]] = row, cell
    return shape


def roughened(shape: Shape, slope: float, length: float, finer: float = 0) -> Shape:
    """With bumps some four times `length` wide, and two finer octaves that are each `finer` times as high."""
    shape = shape.copy()
    shape[:, RELIEF : RELIEF + 3] = slope * length, 1 / length, finer
    return shape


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
    height, _, finer = shape[:, RELIEF : RELIEF + 3].T
    half += (PEAK * height * (1 + finer + finer**2) + shape[:, WALL] * (shape[:, CELL] > 0))[:, None]
    reach = np.einsum("pi,pij->pj", half, np.abs(shape[:, AXES:HALF].reshape(-1, 3, 3))) + 2 * TOUCH
    return np.stack([shape[:, :AXES] - reach, shape[:, :AXES] + reach], axis=1)


def bounds(shape: Shape) -> np.ndarray:
    """(2, 3) low and high corners of a box around the shape."""
    boxes = part_bounds(shape)
    return np.stack([boxes[:, 0].min(0), boxes[:, 1].max(0)])


class Scene:
    """The union of some shapes. Each shape's box spares rays and queries the visit to its parts."""

    def __init__(self, shapes: Sequence[Shape], grids: np.ndarray = NO_GRIDS) -> None:
        self.shapes, self.grids = list(shapes), grids
        parts = join(*shapes)
        part_boxes, starts = part_bounds(parts), np.cumsum([0, *map(len, shapes)])
        lows, highs = (
            np.minimum.reduceat(part_boxes[:, 0], starts[:-1]),
            np.maximum.reduceat(part_boxes[:, 1], starts[:-1]),
        )
        self._arrays = parts, part_boxes, np.stack([lows, highs], axis=1), starts, grids

    def thickened(self, sheets: float, rods: float = 0, rounding: float = 0) -> "Scene":
        """The same scene with no sheet or rod thinner than these, and no edge sharper than `rounding`."""
        original, _, _, starts, _ = self._arrays
        parts = original.copy()
        half = parts[:, HALF:CORNER]
        half[:] = np.maximum(
            half, np.where(np.median(half, axis=1, keepdims=True) < rods / 2, rods, 0).clip(sheets) / 2
        )
        growth = np.maximum(sheets - parts[:, [WALL]], 0) * (parts[:, [WALL]] > 0)
        parts[:, [HALF, HALF + 1, CORNER, WALL]] += growth * (0.5, 0.5, 0.5, 1)
        roundest = np.minimum(half.min(1), np.where(parts[:, WALL] > 0, parts[:, WALL] / 2, np.inf))
        parts[:, BEVEL] = np.maximum(parts[:, BEVEL], np.minimum(rounding, roundest))
        parts[:, CORNER] = np.maximum(parts[:, CORNER], parts[:, BEVEL])
        meshes = original[:, CELL] > 0
        parts[meshes], parts[meshes, WALL] = original[meshes], sheets
        return Scene(np.split(parts, starts[1:-1]), self.grids)

    def occupancy(self, points: np.ndarray, softness: float = 1e-9) -> np.ndarray:
        """(N,) for (N, 3) points: 1 inside, 0 outside, passing 0.5 at the surface in a sigmoid of width `softness`."""
        return occupancy(*self._arrays, np.ascontiguousarray(points, float), softness)

    def cast(self, eyes: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N,) distances from (3,) or (N, 3) eyes along (N, 3) unit rays, infinite for a miss, and the normals."""
        return cast(*self._arrays, *(np.array(np.broadcast_to(x, rays.shape), float, order="C") for x in (eyes, rays)))
