"""Fewer faces, by collapsing the edges that matter least (Garland and Heckbert 1997).

A collapse is refused if it would pinch the surface, turn a face over, or make one intersect another. Each pass goes
through the cheapest edges in the order of space, which is several times as fast as a queue by cost.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..budget import reserve
from ..compiling import inlined, kernel
from ..errors import InputError
from ..vectors import Vector, cross, dot, minus, point
from .hierarchy import EMPTY, WAYS, Hierarchy, box_at, box_of, faces_in, overlap, refit, remove, union
from .surface import Surface
from .triangles import Face, face_at, holds, intersect, is_degenerate, normal, triangle

FACE_BYTES = 260
LEAST, MOST = 0.01, 0.4  # of the edges are tried in a pass, beside as many as the last one refused
PULL = 1e-6  # towards the vertices themselves, beside their planes: it keeps a flat wall's triangles even
RIM = 1.0  # square voxels that each voxel of an open edge counts for
SLIVER = 4  # clearances: the least height that a collapse may leave a sound face
TURN = 0.1  # the least cosine between a face's normals before and after a collapse


class Stars(NamedTuple):
    """The faces around vertex v are faces[starts[v] : starts[v + 1]]."""

    starts: np.ndarray
    faces: np.ndarray
    on_rim: np.ndarray  # (V,)


def simplify(surface: Surface, most: int) -> Surface:
    """The surface with at `most` faces. A solid keeps its shells and handles; others may lose specks and pinholes."""
    if len(surface.faces) <= most:
        return surface
    reserve(FACE_BYTES * len(surface.faces), "simplifying the mesh")
    original, faces = surface.vertices.cpu().numpy(), surface.faces.cpu().numpy()
    vertices, quadrics, refused = original.copy(), None, 0
    while (before := len(faces)) > most:
        tree = Hierarchy.of(vertices, faces)
        stars = _stars(faces := tree.faces, len(vertices))
        quadrics = _quadrics(tree, stars) if quadrics is None else quadrics
        edges, costs = _costs(tree, stars, quadrics)
        tried = min(refused + 1 + int(np.clip((before - most) / 2, LEAST * len(edges), MOST * len(edges))), len(edges))
        cheapest = costs.argpartition(tried - 1)[:tried]
        limit = float(costs[cheapest[-1]]) if tried < len(edges) else np.inf
        refused = _collapse_all(tree, stars, quadrics, edges[np.sort(cheapest)], limit, most)
        faces = faces[faces[:, 0] >= 0]
        if len(faces) == before and tried == len(edges):
            raise InputError(f"this mesh needs {before:,} faces for its parts and holes: ask for more than {most:,}")
        used = np.zeros(len(vertices), bool)
        used[faces] = True
        vertices, quadrics, faces = vertices[used], quadrics[used], (used.cumsum() - 1)[faces]
    nearest = KDTree(original, balanced_tree=False, compact_nodes=False).query(vertices)[1]
    return Surface(surface.vertices.new_tensor(vertices), surface.faces.new_tensor(faces), surface.seen[nearest])


@kernel()
def _stars(faces: np.ndarray, count: int) -> Stars:
    starts, balance = np.zeros(count + 2, np.int64), np.zeros(count, np.int64)
    for row in range(len(faces)):
        for k in range(3):
            starts[faces[row, k] + 2] += 1
            balance[faces[row, k]] += faces[row, k - 1] ** 3 - faces[row, k - 2] ** 3  # cancels, except at a rim
    starts, around = starts.cumsum(), np.empty(faces.size, np.int32)
    for row in range(len(faces)):
        for vertex in face_at(faces, row):
            around[starts[vertex + 1]] = row
            starts[vertex + 1] += 1
    return Stars(starts, around, balance != 0)


@kernel()
def _sharing(faces: np.ndarray, stars: Stars, a: int, b: int) -> int:
    """How many faces around a have b as a corner."""
    count = 0
    for index in range(stars.starts[a], stars.starts[a + 1]):
        count += holds(face_at(faces, stars.faces[index]), b)
    return count


@inlined
def _is_open(faces: np.ndarray, stars: Stars, a: int, b: int) -> bool:
    return stars.on_rim[a] and stars.on_rim[b] and _sharing(faces, stars, a, b) == 1


@kernel()
def _quadrics(tree: Hierarchy, stars: Stars) -> np.ndarray:
    """(V, 10) sums of squared distances to the planes of each vertex's faces, and to upright ones along a rim.

    Their terms are xx, xy, xz, yy, yz, zz, x, y, z and 1.
    """
    quadrics = np.zeros((len(tree.vertices), 10))
    for row in range(len(tree.faces)):
        face = face_at(tree.faces, row)
        corners = triangle(tree.vertices, face)
        up = normal(corners)
        area = np.sqrt(dot(up, up)) / 2
        for k in range(3):
            _add_plane(quadrics, face[k], corners[k], up, area / 3)
            for axis in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)):
                _add_plane(quadrics, face[k], corners[k], axis, PULL * area / 3)
            if _is_open(tree.faces, stars, face[k], face[k - 1]):
                side = minus(corners[k], corners[k - 1])
                for end in (k, k - 1):
                    _add_plane(quadrics, face[end], corners[k], cross(side, up), RIM * np.sqrt(dot(side, side)) / 2)
    return quadrics


@inlined
def _add_plane(quadrics: np.ndarray, row: int, place: Vector, up: Vector, weight: float) -> None:
    (x, y, z), d, weight = up, -dot(up, place), weight / (dot(up, up) + 1e-30)
    for column, value in enumerate((x * x, x * y, x * z, y * y, y * z, z * z, x * d, y * d, z * d, d * d)):
        quadrics[row, column] += weight * value


@inlined
def _cost(q: np.ndarray, place: Vector) -> float:
    x, y, z = place
    mixed = x * (q[1] * y + q[2] * z + q[6]) + y * (q[4] * z + q[7]) + z * q[8]
    return q[0] * x * x + q[3] * y * y + q[5] * z * z + 2 * mixed + q[9]


@inlined
def _best_place(quadrics: np.ndarray, a: int, b: int) -> tuple[Vector, float]:
    """Where the sum of two vertices' quadrics is least, and its value there."""
    p, q = quadrics[a], quadrics[b]
    xx, xy, xz, yy, yz, zz = p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3], p[4] + q[4], p[5] + q[5]
    linear = p[6] + q[6], p[7] + q[7], p[8] + q[8]
    # By LDL decomposition, since on a plane the determinant would be lost in rounding.
    u, v = xy / xx, xz / xx
    yy, yz = yy - u * xy, yz - u * xz
    w, second = yz / yy, linear[1] - u * linear[0]
    z = -(linear[2] - v * linear[0] - w * second) / (zz - v * xz - w * yz)
    y = -second / yy - w * z
    place = -linear[0] / xx - u * y - v * z, y, z
    return place, p[9] + q[9] + dot(linear, place)


@kernel()
def _costs(tree: Hierarchy, stars: Stars, quadrics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (E, 2) edges and their (E,) costs."""
    faces, count = tree.faces, 0
    edges, costs = np.empty((faces.size, 2), np.int32), np.empty(faces.size, np.float32)
    for row in range(len(faces)):
        for k in range(3):
            a, b = faces[row, k], faces[row, k - 1]
            if a < b or _is_open(faces, stars, a, b):
                edges[count, 0], edges[count, 1], costs[count] = a, b, _best_place(quadrics, a, b)[1]
                count += 1
    return edges[:count], costs[:count]


@kernel()
def _collapse_all(
    tree: Hierarchy, stars: Stars, quadrics: np.ndarray, edges: np.ndarray, limit: float, most: int
) -> int:
    """Collapse (E, 2) edges, but each vertex only once, until `most` faces are left. Gives how many were refused.

    Where the best place will not do, either end of the edge is tried, if its cost is within the `limit`.
    """
    vertices, faces, left, refused = tree.vertices, tree.faces, len(tree.faces), 0
    spent, found = np.zeros(len(vertices), np.bool_), np.empty(WAYS * len(tree.boxes), np.int64)
    marks, kept = np.full(len(vertices), -1), np.empty(len(faces), np.int64)
    for edge in range(len(edges)):
        a, b = np.int64(edges[edge, 0]), np.int64(edges[edge, 1])
        if left <= most or spent[a] or spent[b]:
            continue
        lost, count = _survivors(faces, stars, a, b, kept, marks, 2 * edge)
        for choice in range(3 if 0 < lost < left else 0):
            place = point(vertices, a if choice == 1 else b) if choice else _best_place(quadrics, a, b)[0]
            affordable = not choice or _cost(quadrics[a], place) + _cost(quadrics[b], place) <= limit
            if affordable and _move(tree, a, b, place, kept, count, found):
                break
        else:
            refused += 1
            continue
        for index in range(stars.starts[b], stars.starts[b + 1]):
            row = np.int64(stars.faces[index])
            face = face_at(faces, row)
            if holds(face, a):
                remove(tree, row)
            else:
                faces[row, 0], faces[row, 1], faces[row, 2] = _renamed(face, b, a)
        for index in range(count):
            refit(tree, kept[index])
        for column in range(10):
            quadrics[a, column] += quadrics[b, column]
        stars.on_rim[a] |= stars.on_rim[b]
        spent[a], spent[b], left = True, True, left - lost
    return refused


@inlined
def _survivors(
    faces: np.ndarray, stars: Stars, a: int, b: int, kept: np.ndarray, marks: np.ndarray, mark: int
) -> tuple[int, int]:
    """How many faces a collapse would lose, or 0 if it breaks the link condition; and how many it puts in `kept`."""
    lost = count = common = zipped = 0
    for end in (a, b):
        for index in range(stars.starts[end], stars.starts[end + 1]):
            row = np.int64(stars.faces[index])
            face = face_at(faces, row)
            if face[0] < 0:
                continue
            if holds(face, a) & holds(face, b):
                lost += end == a
            else:
                kept[count], count = row, count + 1
            for vertex in face:
                if end == a:
                    marks[vertex] = mark
                elif marks[vertex] == mark and vertex != a and vertex != b:
                    marks[vertex], common = mark + 1, common + 1
                    zipped += _is_open(faces, stars, a, vertex) and _is_open(faces, stars, b, vertex)
    if lost == 2 and stars.on_rim[a] and stars.on_rim[b]:
        return 0, count
    closes_hole = (lost, common, zipped) == (1, 2, 1)  # of three sides
    return lost * (common == lost or closes_hole), count


@inlined
def _move(tree: Hierarchy, a: int, b: int, place: Vector, kept: np.ndarray, count: int, found: np.ndarray) -> bool:
    """Move a to a place for b to join it, unless any of `count` kept faces would turn over or meet another."""
    vertices, faces, _, boxes, first, clearance = tree
    was, box, near = point(vertices, a), EMPTY, 0
    place = np.float64(np.float32(place[0])), np.float64(np.float32(place[1])), np.float64(np.float32(place[2]))
    for index in range(count):
        face = face_at(faces, kept[index])
        before = triangle(vertices, face)
        after = (
            place if face[0] in (a, b) else before[0],
            place if face[1] in (a, b) else before[1],
            place if face[2] in (a, b) else before[2],
        )
        old, new = normal(before), normal(after)
        # Marching cubes leaves knots of tiny faces, which only go if they may stay tiny for a while.
        least = clearance if is_degenerate(before, SLIVER * clearance) else SLIVER * clearance
        if is_degenerate(after, least) or not dot(old, new) > TURN * np.sqrt(dot(old, old) * dot(new, new)):
            return False
    vertices[a, 0], vertices[a, 1], vertices[a, 2] = place
    for index in range(count):
        box = union(box, box_of(vertices, _renamed(face_at(faces, kept[index]), b, a), clearance))
    for index in range(faces_in(tree, box, found)):
        face = face_at(faces, found[index])
        found[near] = found[index]
        near += not (holds(face, a) | holds(face, b))
    for index in range(count):
        face = _renamed(face_at(faces, kept[index]), b, a)
        box = box_of(vertices, face, clearance)
        for other in range(near + index):  # the faces around, and then the kept ones before this
            row = found[other] if other < near else kept[other - near]
            close = other >= near or overlap(box, box_at(boxes, first + row))
            if close and intersect(vertices, face, _renamed(face_at(faces, row), b, a), clearance):
                vertices[a, 0], vertices[a, 1], vertices[a, 2] = was
                return False
    return True


@inlined
def _renamed(face: Face, old: int, new: int) -> Face:
    return new if face[0] == old else face[0], new if face[1] == old else face[1], new if face[2] == old else face[2]
