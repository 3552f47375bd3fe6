"""Fewer faces, by collapsing the edges that matter least."""

from threading import Lock

import fast_simplification
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..budget import reserve
from ..errors import InputError
from ..meshing import Surface

NUDGE = 0.01  # voxels that a vertex moves when it is split, so that no reader welds it again
JITTER = 0.002  # voxels. On an exact plane a quadric is singular, and the library flings vertices far off
ATTEMPTS = 100
FACE_BYTES = 420
_LIBRARY = Lock()  # it keeps the mesh in global variables


def simplify(surface: Surface, most: int) -> Surface:
    """The surface with at `most` faces. One that is closed stays closed."""
    reserve(FACE_BYTES * len(surface.faces), "simplifying the mesh")
    vertices, faces = surface.vertices.cpu().numpy(), surface.faces.cpu().numpy()
    vertices = vertices + np.random.default_rng(0).normal(0, JITTER, vertices.shape)
    while (before := len(faces)) > most:
        with _LIBRARY:
            vertices, faces = fast_simplification.simplify(vertices, faces, target_count=max(most, 0), agg=6)
        vertices, faces = _drop_flaps(*_split_pinches(vertices, faces.astype(np.int64)))
        if len(faces) in (0, before):
            raise InputError(f"this mesh cannot be simplified to {most:,} faces: ask for more")
    nearest = KDTree(surface.vertices.cpu().numpy(), balanced_tree=False).query(vertices)[1]
    return Surface(surface.vertices.new_tensor(vertices), surface.faces.new_tensor(faces), surface.seen[nearest])


def _drop_flaps(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A collapsed bump leaves two faces back to back."""
    _, which, copies = np.unique(np.sort(faces), axis=0, return_inverse=True, return_counts=True)
    used, renumbered = np.unique(faces[copies[which.reshape(-1)] == 1], return_inverse=True)
    return vertices[used], renumbered.reshape(-1, 3)


def _split_pinches(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A collapsed neck leaves four faces on an edge. Try ways to pair them until each pair has an edge of its own."""
    rng, corners = np.random.default_rng(0), faces.ravel()
    following = np.roll(np.arange(faces.size).reshape(-1, 3), -1, axis=1).ravel()  # a corner's edge leads there
    lots = np.zeros(faces.size)
    for _ in range(ATTEMPTS):
        fans = _fans(corners, following, lots)
        _, edges, copies = np.unique(fans << 32 | fans[following], return_inverse=True, return_counts=True)
        if not (shared := copies[edges] > 1).any():
            break
        lots[shared] = rng.random(shared.sum())

    originals, inwards = np.zeros(fans.max(initial=-1) + 1, int), np.zeros((fans.max(initial=-1) + 1, 3))
    originals[fans] = corners
    np.add.at(inwards, fans, vertices[corners[following]] - vertices[corners])
    inwards *= (np.bincount(originals)[originals] > 1)[:, None] / np.linalg.norm(inwards, axis=1)[:, None].clip(1e-30)
    return vertices[originals] + NUDGE * inwards, fans.reshape(-1, 3)


def _fans(corners: np.ndarray, following: np.ndarray, lots: np.ndarray) -> np.ndarray:
    """For each corner, the number of its fan of faces. Edges join their opposites, in the order of their `lots`."""
    forth, back = corners << 32 | corners[following], corners[following] << 32 | corners
    order = np.lexsort([lots, forth])
    edges = forth[order]
    opposite = np.searchsorted(edges, back[order]) + np.arange(len(edges)) - np.searchsorted(edges, edges)
    joined = np.append(edges, -1)[opposite.clip(max=len(edges))] == back[order]
    links = order[joined], following[order[opposite[joined]]]
    graph = coo_array((np.ones(joined.sum(), bool), links), (len(corners),) * 2)
    return connected_components(graph, directed=False)[1].astype(np.int64)
