"""Rasterising an atlas: the face and the place of each texel. A texel's centre has whole coordinates."""

from typing import NamedTuple, Self

import numpy as np

from ...budget import reserve
from ...compiling import kernel

BORDER = 1.5  # texels around a face, which a viewer's filter blends into it
PIXEL_BYTES = 32


class Texels(NamedTuple):
    """Those on a face or at its border, face by face."""

    starts: np.ndarray  # (F + 1,) each face's rows
    pixels: np.ndarray  # (T,) in the flattened picture
    places: np.ndarray  # (T, 3)

    @classmethod
    def of(cls, corners: np.ndarray, size: tuple[int, int], triangles: np.ndarray) -> Self:
        """For (F, 3, 3) triangles with (F, 3, 2) corners in a picture of that width and height."""
        reserve(PIXEL_BYTES * size[0] * size[1], "baking the texture")
        windows, owners = _windows(corners, size, BORDER), np.full(size[::-1], -1, np.int32)
        _claim(corners, windows, owners, np.full(owners.shape, BORDER, np.float32))
        count = np.count_nonzero(owners >= 0)
        texels = cls(np.zeros(len(corners) + 1, int), np.empty(count, np.int32), np.empty((count, 3)))
        _locate(corners, windows, owners, triangles, *texels)
        return texels


def overlapping(corners: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The (F,) mask of faces that cover a texel of an earlier one."""
    reserve(size[0] * size[1], "unwrapping the mesh")
    return _overlapping(corners, _windows(corners, size, 0), np.zeros(size[::-1], bool))


def _windows(corners: np.ndarray, size: tuple[int, int], border: float) -> np.ndarray:
    """The (F, 2, 2) range of each face's columns and rows."""
    lows, highs = np.ceil(corners.min(axis=1) - border), np.floor(corners.max(axis=1) + border) + 1
    return np.stack([lows, highs], axis=2).clip(0, np.reshape(size, (2, 1))).astype(int)


@kernel()
def _overlapping(corners: np.ndarray, windows: np.ndarray, covered: np.ndarray) -> np.ndarray:
    mask = np.zeros(len(corners), np.bool_)
    for face in range(len(corners)):
        for y in range(windows[face, 1, 0], windows[face, 1, 1]):
            for x in range(windows[face, 0, 0], windows[face, 0, 1]):
                if _closest(corners[face], x, y)[0] == 0:
                    mask[face] |= covered[y, x]
                    covered[y, x] = True
    return mask


@kernel()
def _claim(corners: np.ndarray, windows: np.ndarray, owners: np.ndarray, gaps: np.ndarray) -> None:
    """Give (H, W) pixels to the nearest of (F, 3, 2) faces."""
    for face in range(len(corners)):
        for y in range(windows[face, 1, 0], windows[face, 1, 1]):
            for x in range(windows[face, 0, 0], windows[face, 0, 1]):
                gap = _closest(corners[face], x, y)[0] if gaps[y, x] > 0 else np.inf
                if gap < gaps[y, x]:
                    owners[y, x], gaps[y, x] = face, gap


@kernel()
def _locate(
    corners: np.ndarray,
    windows: np.ndarray,
    owners: np.ndarray,
    triangles: np.ndarray,  # (F, 3, 3)
    starts: np.ndarray,
    pixels: np.ndarray,
    places: np.ndarray,
) -> None:
    """Fill in the three arrays of `Texels`."""
    row = 0
    for face in range(len(corners)):
        for y in range(windows[face, 1, 0], windows[face, 1, 1]):
            for x in range(windows[face, 0, 0], windows[face, 0, 1]):
                if owners[y, x] == face:
                    _, v, w = _closest(corners[face], x, y)
                    for axis in range(3):
                        a, b, c = triangles[face, 0, axis], triangles[face, 1, axis], triangles[face, 2, axis]
                        places[row, axis] = a + v * (b - a) + w * (c - a)
                    pixels[row], row = y * owners.shape[1] + x, row + 1
        starts[face + 1] = row


@kernel()
def _closest(triangle: np.ndarray, x: int, y: int) -> tuple[float, float, float]:
    """The distance to a (3, 2) triangle, and the weights of its second and third corner at its closest point."""
    x0, y0 = x - triangle[0, 0], y - triangle[0, 1]
    x1, y1 = triangle[1, 0] - triangle[0, 0], triangle[1, 1] - triangle[0, 1]
    x2, y2 = triangle[2, 0] - triangle[0, 0], triangle[2, 1] - triangle[0, 1]
    area = x1 * y2 - y1 * x2
    v, w = (x0 * y2 - y0 * x2) / area, (x1 * y0 - y1 * x0) / area
    if v >= 0 and w >= 0 and v + w <= 1:
        return 0.0, v, w
    first, s = _along(x0, y0, x1, y1)
    second, t = _along(x0, y0, x2, y2)
    third, r = _along(x0 - x1, y0 - y1, x2 - x1, y2 - y1)
    gap = np.sqrt(min(first, second, third))
    return (gap, s, 0.0) if first <= min(second, third) else (gap, 0.0, t) if second <= third else (gap, 1 - r, r)


@kernel()
def _along(x: float, y: float, dx: float, dy: float) -> tuple[float, float]:
    """The squared distance from a point to an edge that starts at the origin, and the share of it at which that is."""
    share = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-30), 0.0), 1.0)
    return (x - share * dx) ** 2 + (y - share * dy) ** 2, share
