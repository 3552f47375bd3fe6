"""Which faces of a mesh intersect."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations_with_replacement

import numpy as np
import torch

from ..compiling import kernel
from .hierarchy import WAYS, Hierarchy, box_at, children_in, overlap
from .triangles import cross, dot, face_at, holds, intersect, is_degenerate, minus, normal, point, triangle


def all_intersections(tree: Hierarchy) -> np.ndarray:
    """(P, 2) pairs of the tree's faces. A degenerate face pairs with itself."""
    plain = _plain_vertices(tree.vertices, tree.faces, tree.clearance)
    branches = np.array(list(combinations_with_replacement(range(1, min(WAYS + 1, tree.first + len(tree.faces))), 2)))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return np.concatenate(list(pool.map(lambda pair: _between(tree, pair[None], plain), branches)))


def intersections_of(tree: Hierarchy, faces: np.ndarray) -> np.ndarray:
    """Those with any of (N,) faces."""
    return _between(tree, np.stack([tree.first + faces, 0 * faces], axis=1), np.zeros(len(tree.vertices), bool))


@kernel()
def _between(tree: Hierarchy, nodes: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """The intersections between what lies under each of (N, 2) nodes."""
    vertices, faces, _, boxes, first, clearance = tree
    pairs, these, those = [(0, 0)], np.empty(WAYS + 1, np.int64), np.empty(WAYS + 1, np.int64)
    stack, depth = np.empty((len(nodes) + 16 * WAYS**2, 2), np.int64), len(nodes)  # of nodes that overlap
    for row in range(depth):
        stack[row, 0], stack[row, 1] = nodes[row, 0], nodes[row, 1]
    while depth:
        depth -= 1
        a, b = stack[depth, 0], stack[depth, 1]
        if min(a, b) >= first:
            one, other = face_at(faces, a - first), face_at(faces, b - first)
            settled = False
            for vertex in one:
                settled |= plain[vertex] & holds(other, vertex)
            if not settled and (
                is_degenerate(triangle(vertices, one), clearance) if a == b else intersect(vertices, one, other, clearance)
            ):
                pairs.append((a - first, b - first))
            continue
        these[0], those[0] = a, b
        many = children_in(boxes, a, box_at(boxes, b), these, 0) if a < first else 1
        more = children_in(boxes, b, box_at(boxes, a), those, 0) if b < first else 1
        for i in range(many):
            box = box_at(boxes, these[i])
            for j in range(i if a == b else 0, more):
                stack[np.uint64(depth), 0], stack[np.uint64(depth), 1] = these[i], those[j]
                depth += overlap(box, box_at(boxes, those[j]))
    return np.array(pairs)[1:]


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
