"""Finding places on a mesh, on the right side of a thin wall."""

import numpy as np
import torch
from scipy.spatial import KDTree

from ...budget import reserve
from ...compiling import kernel
from ...io.normals import vertex_normals
from ...vectors import Vector, dot

CANDIDATES, MORE_CANDIDATES = 6, 64  # nearest vertices, among which one is chosen
OPPOSITE = -0.5  # the cosine between the normals of a wall's two sides is less
STEPS = 4  # edges that a search may walk
VERTEX_BYTES, FACE_BYTES = 90, 24


class MeshIndex:
    """A mesh's vertices by their places, and the ring of faces around each."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        reserve(VERTEX_BYTES * len(vertices) + FACE_BYTES * len(faces), "colouring the mesh")
        self.vertices, self.normals = vertices, vertex_normals(vertices, faces)
        self.starts, self.rings = _rings(faces, len(vertices))
        self.sizes = _longest_edges(vertices, self.starts, self.rings)
        self.edge = float(np.median(self.sizes[:: len(vertices) // 1000 + 1]))
        self.tree = KDTree(vertices, balanced_tree=False, compact_nodes=False)

    def nearest(self, places: np.ndarray, to_air: np.ndarray, count: int = CANDIDATES) -> tuple[np.ndarray, np.ndarray]:
        """The (N,) vertices to which (N, 3) places belong, and whether those face the (N, 3) directions, or zeros."""
        ranks = np.arange(min(count, len(self.vertices))) + 1
        _, near = self.tree.query(places, ranks, workers=torch.get_num_threads())
        return _choose(self.vertices, self.normals, near, places, to_air)

    def interpolate(self, colours: np.ndarray, places: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(V, 3) colours at (N, 3) places on a mesh much like this one. It is quickest if they come in runs."""
        cells = np.floor(places / (2 * self.edge))
        leads = np.append(True, ((cells[1:] != cells[:-1]) | (normals[1:] != normals[:-1])).any(axis=1))
        firsts, sides = places[leads], normals[leads]
        rows, facing = self.nearest(firsts, sides)
        rows[~facing] = self.nearest(firsts[~facing], sides[~facing], MORE_CANDIDATES)[0]
        rows = rows[leads.cumsum() - 1]
        _walk(self.vertices, self.normals, self.starts, self.rings, rows, places, normals)
        return _blend(self.vertices, self.starts, self.rings, colours, rows, places)


@kernel()
def _rings(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The (3F, 2) other corners of the faces around each vertex, and the (V + 1,) rows at which each one's start."""
    starts, rings = np.zeros(count + 2, np.int64), np.empty((faces.size, 2), np.int32)
    for vertex in faces.flat:
        starts[vertex + 2] += 1
    for vertex in range(count):
        starts[vertex + 2] += starts[vertex + 1]
    for face in range(len(faces)):
        for corner in range(3):
            row = starts[faces[face, corner] + 1]
            starts[faces[face, corner] + 1] += 1
            rings[row, 0], rings[row, 1] = faces[face, corner - 2], faces[face, corner - 1]
    return starts[:-1], rings


@kernel()
def _longest_edges(vertices: np.ndarray, starts: np.ndarray, rings: np.ndarray) -> np.ndarray:
    squares = np.zeros(len(vertices), np.float32)
    for vertex in range(len(vertices)):
        for row in range(starts[vertex], starts[vertex + 1]):
            edge = _offset(vertices, rings[row, 0], vertices, vertex)
            squares[vertex] = max(squares[vertex], dot(edge, edge))
    return np.sqrt(squares)


@kernel()
def _choose(
    vertices: np.ndarray, normals: np.ndarray, near: np.ndarray, places: np.ndarray, to_air: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest of (N, K) vertices that faces the right way. Between a wall's two sides, the nearer plane decides."""
    chosen, facing = np.empty(len(places), np.int64), np.empty(len(places), np.bool_)
    for row in range(len(places)):
        best, least = -1, np.inf
        for vertex in near[row]:
            normal = _row(normals, vertex)
            if dot(normal, _row(to_air, row)) >= 0:
                height = abs(dot(_offset(places, row, vertices, vertex), normal))
                if best < 0 or (height < least and dot(normal, _row(normals, best)) < OPPOSITE):
                    best, least = vertex, height
        chosen[row], facing[row] = near[row, 0] if best < 0 else best, best >= 0
    return chosen, facing


@kernel()
def _walk(
    vertices: np.ndarray,
    normals: np.ndarray,
    starts: np.ndarray,
    rings: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    to_air: np.ndarray,
) -> None:
    """Move each of (N,) vertices along edges towards its place, but not around to the back."""
    for row in range(len(places)):
        offset = _offset(places, row, vertices, rows[row])
        least = dot(offset, offset)
        for _ in range(STEPS):
            last = rows[row]
            for face in range(starts[last], starts[last + 1]):
                other = rings[face, 0]
                step = _offset(places, row, vertices, other)
                if dot(step, step) < least and dot(_row(normals, other), _row(to_air, row)) > 0:
                    rows[row], least = other, dot(step, step)
            if rows[row] == last:
                break


@kernel()
def _blend(
    vertices: np.ndarray,
    starts: np.ndarray,
    rings: np.ndarray,
    colours: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """The colour of each place in that face around its vertex over which it lies, or most nearly so."""
    out = np.empty((len(places), 3), np.uint8)
    for row, a in enumerate(rows):
        offset, deepest, b, c, v, w = _offset(places, row, vertices, a), -np.inf, a, a, 0.0, 0.0
        for face in range(starts[a], starts[a + 1]):
            first, second = rings[face, 0], rings[face, 1]
            s, t = _coordinates(offset, _offset(vertices, first, vertices, a), _offset(vertices, second, vertices, a))
            depth = min(s, t, 1 - s - t)
            if np.isfinite(s + t) and depth > deepest:
                deepest, b, c, v, w = depth, first, second, max(s, 0.0), max(t, 0.0)
            if deepest >= 0:
                break
        u = max(1 - v - w, 0.0)
        for channel in range(3):
            blend = u * colours[a, channel] + v * colours[b, channel] + w * colours[c, channel]
            out[row, channel] = blend / (u + v + w) + 0.5
    return out


@kernel()
def _coordinates(offset: Vector, first: Vector, second: Vector) -> tuple[float, float]:
    """The multiples of two edges that come nearest to an offset. They are not finite if the edges are parallel."""
    a, b, c = dot(first, first), dot(first, second), dot(second, second)
    x, y, determinant = dot(offset, first), dot(offset, second), a * c - b * b
    return (c * x - b * y) / determinant, (a * y - b * x) / determinant


@kernel()
def _row(vectors: np.ndarray, row: int) -> Vector:
    return vectors[row, 0], vectors[row, 1], vectors[row, 2]


@kernel()
def _offset(ends: np.ndarray, end: int, origins: np.ndarray, origin: int) -> Vector:
    return ends[end, 0] - origins[origin, 0], ends[end, 1] - origins[origin, 1], ends[end, 2] - origins[origin, 2]
