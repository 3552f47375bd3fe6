"""A mesh laid flat by xatlas, and the place on it of each texel."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...budget import reserve
from ...compiling import kernel
from .boxes import boxes, inside

BOX = 2500  # faces that are cut into charts together: the time for that grows with their square
BORDER = 1.5  # texels around a face, which a viewer's filter blends into it
LONGEST_CHART = 4096  # texels: a longer one is shrunk, so that a tunnel's picture still fits a GPU
FACE_BYTES, PIXEL_BYTES = 1000, 32


@dataclass(frozen=True)
class Atlas:
    originals: np.ndarray  # (V',) the vertices: those on a seam come once for each chart
    faces: np.ndarray  # (F, 3) rows of those, in the mesh's order
    uv: np.ndarray  # (V', 2) from 0 to 1, across and down
    size: tuple[int, int]  # width and height

    @classmethod
    def unwrap(cls, vertices: np.ndarray, faces: np.ndarray, texel: float) -> Self:
        import xatlas

        reserve(FACE_BYTES * len(faces), "unwrapping the mesh")
        atlas, centres, parts = xatlas.Atlas(), vertices[faces].mean(axis=1), []
        for box in boxes(centres, BOX):
            rows = np.flatnonzero(inside(centres, box))
            used, corners = np.unique(faces[rows], return_inverse=True)
            local = (vertices[used] - vertices[used[0]]) / texel  # it has single precision, and fixed tolerances
            atlas.add_mesh(local.astype(np.float32), corners.reshape(-1, 3).astype(np.uint32))
            parts.append((rows, used))
        packing = xatlas.PackOptions()
        packing.texels_per_unit, packing.padding, packing.max_chart_size = 1, 1, LONGEST_CHART
        atlas.generate(pack_options=packing)

        originals, uv, renumbered, count = [], [], np.empty_like(faces), 0
        for number, (rows, used) in enumerate(parts):
            copies, corners, coordinates = atlas[number]
            renumbered[rows], count = corners + count, count + len(copies)
            originals.append(used[copies])
            uv.append(coordinates)
        return cls(np.concatenate(originals), renumbered, np.concatenate(uv), (atlas.width, atlas.height))

    def texels(self, vertices: np.ndarray) -> "Texels":
        reserve(PIXEL_BYTES * self.size[0] * self.size[1], "baking the texture")
        corners = (self.uv * self.size - 0.5)[self.faces]
        lows, highs = np.ceil(corners.min(axis=1) - BORDER), np.floor(corners.max(axis=1) + BORDER) + 1
        windows = np.stack([lows, highs], axis=2).clip(0, np.reshape(self.size, (2, 1))).astype(int)
        owners = np.full(self.size[::-1], -1, np.int32)
        _claim(corners, windows, owners, np.full(owners.shape, BORDER, np.float32))
        count = np.count_nonzero(owners >= 0)
        texels = Texels(np.zeros(len(corners) + 1, int), np.empty(count, np.int32), np.empty((count, 3)))
        _locate(corners, windows, owners, vertices[self.originals[self.faces]], *texels)
        return texels


class Texels(NamedTuple):
    """Those on a face or at its border, face by face."""

    starts: np.ndarray  # (F + 1,) each face's rows
    pixels: np.ndarray  # (T,) in the flattened picture
    places: np.ndarray  # (T, 3)


@kernel()
def _claim(corners: np.ndarray, windows: np.ndarray, owners: np.ndarray, gaps: np.ndarray) -> None:
    """Give (H, W) pixels to the nearest of (F, 3, 2) faces. Each looks at the (2, 2) columns and rows of its window."""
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
