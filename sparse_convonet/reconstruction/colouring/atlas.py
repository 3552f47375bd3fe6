"""A mesh laid flat by xatlas, and the place on it of each texel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...budget import reserve
from ...compiling import kernel
from .boxes import boxes, inside

BOX = 2500  # faces that are cut into charts together: the time for that grows with their square
BORDER = 1.5  # texels around a face, which a viewer's filter blends into it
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
            if len(rows := np.flatnonzero(inside(centres, box))):
                used, corners = np.unique(faces[rows], return_inverse=True)
                local = (vertices[used] - vertices[used[0]]) / texel  # it has single precision, and fixed tolerances
                atlas.add_mesh(local.astype(np.float32), corners.reshape(-1, 3).astype(np.uint32))
                parts.append((rows, used))
        packing = xatlas.PackOptions()
        packing.texels_per_unit, packing.padding = 1, 1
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
        return Texels(*_texels(corners, _owners(corners, *self.size), vertices[self.originals[self.faces]]))


@dataclass(frozen=True)
class Texels:
    """Those on a face or at its border, face by face."""

    starts: np.ndarray  # (F + 1,) each face's rows
    pixels: np.ndarray  # (T,) in the flattened picture
    places: np.ndarray  # (T, 3)


@kernel()
def _owners(corners: np.ndarray, width: int, height: int) -> np.ndarray:
    """The (H, W) face that is nearest to each pixel, of (F, 3, 2) faces, or -1 beyond their borders."""
    owners, gaps = np.full((height, width), -1, np.int32), np.full((height, width), BORDER, np.float32)
    for face, triangle in enumerate(corners):
        for y in _span(triangle[:, 1], height):
            for x in _span(triangle[:, 0], width):
                gap = _closest(triangle, x, y)[0] if gaps[y, x] > 0 else np.inf
                if gap < gaps[y, x]:
                    owners[y, x], gaps[y, x] = face, gap
    return owners


@kernel()
def _texels(corners: np.ndarray, owners: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, ...]:
    (height, width), count, row = owners.shape, np.count_nonzero(owners >= 0), 0
    starts, pixels, places = np.zeros(len(corners) + 1, np.int64), np.empty(count, np.int32), np.empty((count, 3))
    for face, triangle in enumerate(corners):
        for y in _span(triangle[:, 1], height):
            for x in _span(triangle[:, 0], width):
                if owners[y, x] == face:
                    _, v, w = _closest(triangle, x, y)
                    for axis in range(3):
                        a, b, c = triangles[face, 0, axis], triangles[face, 1, axis], triangles[face, 2, axis]
                        places[row, axis] = a + v * (b - a) + w * (c - a)
                    pixels[row], row = y * width + x, row + 1
        starts[face + 1] = row
    return starts, pixels, places


@kernel()
def _span(positions: np.ndarray, count: int) -> range:
    return range(max(int(np.ceil(positions.min() - BORDER)), 0), min(int(positions.max() + BORDER) + 1, count))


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
