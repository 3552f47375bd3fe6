"""Which faces of a mesh intersect."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations_with_replacement

import numpy as np
import torch

from ..compiling import inlined, kernel
from ..vectors import cross, dot, minus, point
from .hierarchy import WAYS, Hierarchy, box_at, children_in, first_child
from .triangles import Face, face_at, holds, intersect, is_degenerate, normal, triangle


def all_intersections(tree: Hierarchy) -> np.ndarray:
    """(P, 2) pairs of the tree's faces. A degenerate face pairs with itself."""
    plain, threads = _plain_vertices(tree.vertices, tree.faces, tree.clearance), torch.get_num_threads()
    tops = range(1, min(WAYS + 1, tree.first + len(tree.faces)))
    branches = np.array(list(combinations_with_replacement(tops, 2)))
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(lambda pair: _between(tree, pair[None], plain), branches)))


def intersections_of(tree: Hierarchy, faces: np.ndarray) -> np.ndarray:
    """Those with any of (N,) faces."""
    return _between(tree, np.stack([tree.first + faces, 0 * faces], axis=1), np.zeros(len(tree.vertices), bool))


@kernel()
def _between(tree: Hierarchy, nodes: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """The intersections between what lies under each of (N, 2) nodes."""
    vertices, faces, _, boxes, first, clearance = tree
    pairs, stack, depth = [(0, 0)], np.empty((len(nodes) + 16 * WAYS**2, 2), np.int64), len(nodes)
    for row in range(depth):
        stack[row, 0], stack[row, 1] = nodes[row, 0], nodes[row, 1]
    while depth:
        depth -= 1
        a, b = max(stack[depth, 0], stack[depth, 1]), min(stack[depth, 0], stack[depth, 1])
        if b >= first:
            one, other = face_at(faces, a - first), face_at(faces, b - first)
            flat = a == b and is_degenerate(triangle(vertices, one), clearance)
            if flat or (a != b and intersect(vertices, one, other, clearance)):
                pairs.append((a - first, b - first))
            continue
        these = children_in(boxes, a, box_at(boxes, b)) if a < first else 1
        while these:
            this, rest = first_child(a, these) if a < first else (a, 0)
            those, these = children_in(boxes, b, box_at(boxes, this)) & (these if a == b else -1), rest
            own = _plain_corners(faces, plain, this - first)
            while those:
                that, those = first_child(b, those)
                stack[np.uint64(depth), 0], stack[np.uint64(depth), 1] = this, that
                other = face_at(faces, max(that - first, 0))
                depth += (that < first) | (not (holds(other, own[0]) | holds(other, own[1]) | holds(other, own[2])))
    return np.array(pairs)[1:]


@inlined
def _plain_corners(faces: np.ndarray, plain: np.ndarray, row: int) -> Face:
    """A face's plain vertices, with -1 for each of the others, and for all if the row is no face's."""
    if row < 0:
        return -1, -1, -1
    a, b, c = face_at(faces, row)
    return a if plain[a] else -1, b if plain[b] else -1, c if plain[c] else -1


@kernel()
def _plain_vertices(vertices: np.ndarray, faces: np.ndarray, clearance: float) -> np.ndarray:
    """(V,) whether a vertex's faces are sound, look one way and go once around it, so that no two of them meet."""
    ups, turns = np.zeros(vertices.shape, np.float32), np.zeros(len(vertices), np.int64)
    for row in range(len(faces)):
        face = face_at(faces, row)
        up = normal(triangle(vertices, face))
        for vertex in face:
            for axis in range(3):
                ups[vertex, axis] += up[axis]
    for row in range(len(faces)):
        face = face_at(faces, row)
        corners = triangle(vertices, face)
        own, degenerate = normal(corners), is_degenerate(corners, clearance)
        for k in range(3):
            up = point(ups, face[k])
            across, along = cross(up, (1.0, 0.6, 0.3)), dot(own, up)
            start, end = dot(minus(corners[k - 2], corners[k]), across), dot(minus(corners[k - 1], corners[k]), across)
            unsound = degenerate | (4 * along * abs(along) <= dot(own, own) * dot(up, up))
            rim = face[k - 2] ** 2 - face[k - 1] ** 2  # these cancel where the faces go all the way round
            turns[face[k]] += ((start < 0) & (end >= 0)) + 2 * unsound + (rim << 12)
    return turns == 1
