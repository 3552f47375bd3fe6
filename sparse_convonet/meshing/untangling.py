"""A mesh that does not intersect itself.

Marching cubes has no intersections while each vertex is at home, on the face between its two leaves. Root finding,
trimming and flattening move it from there, and about one face in ten thousand then meets another.
"""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..budget import reserve
from ..compiling import kernel
from ..vectors import cross, dot, minus, point
from .hierarchy import Hierarchy, reaching, refit
from .intersections import all_intersections, intersections_of
from .surface import Surface
from .triangles import is_degenerate, normal

FIRST_STEP = 1 / 64  # of the way home. Each further step is twice as long
SLIVER = 0.02  # voxels: the least height of an ear
HUB_MOVES = 0.05, 0.25  # voxels
FACE_BYTES = 80


def untangled(surface: Surface) -> Surface:
    """What `Finish` or `extract_surface` gives, without intersections and in host memory."""
    assert surface.homes is not None
    vertices, faces, seen, homes = (t.cpu() for t in (surface.vertices, surface.faces, surface.seen, surface.homes))
    count = len(homes) - int(homes[:, 0].isnan().sum())
    own = len(faces) - int((faces[:, 2] >= count).sum())
    body = Surface(vertices[:count].clone(), faces[:own], seen[:count])
    untangle(body.vertices, body.faces, homes[:count])
    return body.extended(fitted(body, Surface(vertices[count:], faces[own:], seen[count:])))


def untangle(vertices: Tensor, faces: Tensor, homes: Tensor) -> None:
    """Move the (V, 3) vertices of intersecting faces towards their homes, in place, until none are left."""
    if not len(faces):
        return
    reserve(FACE_BYTES * len(faces), "finding intersections")
    tree, steps = Hierarchy.of(vertices.numpy(), faces.numpy()), np.full(len(vertices), FIRST_STEP, np.float32)
    pairs = all_intersections(tree)
    while len(rows := np.unique((corners := tree.faces[pairs])[steps[corners] <= 1])):
        tree.vertices[rows] += steps[rows, None] * (homes.numpy()[rows] - tree.vertices[rows])
        steps[rows] *= 2
        pairs = intersections_of(tree, _refit_around(tree, rows))


@kernel()
def _refit_around(tree: Hierarchy, moved: np.ndarray) -> np.ndarray:
    """The faces of some vertices."""
    is_moved, faces, changed = np.zeros(len(tree.vertices), np.bool_), tree.faces, [0]
    for vertex in moved:
        is_moved[vertex] = True
    for row in range(len(faces)):
        if is_moved[faces[row, 0]] | is_moved[faces[row, 1]] | is_moved[faces[row, 2]]:
            refit(tree, row)
            changed.append(row)
    return np.array(changed)[1:]


def fitted(body: Surface, fillings: Surface, closed: bool = False) -> Surface:
    """A hole's fan that intersects anything is cut anew, and faces that still do go.

    If the mesh must be `closed` they stay, so the fan's hub is first moved to where it may fit.
    """
    if not len(fillings.faces):
        return fillings
    count, fans = len(body.vertices), fillings.faces.numpy()
    near = _faces_near(body, fans[:, 0], fans[:, 2] - count)
    # A large body has no room for a copy, so its few faces that matter are numbered anew.
    used, local = np.unique(np.concatenate([fans, near]), return_inverse=True)
    vertices = np.concatenate([body.vertices.numpy()[used[used < count]], fillings.vertices.numpy()])
    fans, near = np.split(local.reshape(-1, 3), [len(fans)])
    misfits = _misfits(vertices, near, fans)
    if closed and misfits.any():
        for hub in np.unique(fans[misfits, 2]):
            _move_hub(vertices, near, fans, hub)
        misfits = _misfits(vertices, near, fans)
    if misfits.any():
        is_recut = np.isin(fans[:, 2], hubs := np.unique(fans[misfits, 2]))
        fans = np.concatenate([fans[~is_recut], *(_recut(vertices, fans[fans[:, 2] == hub]) for hub in hubs)])
        fans = fans if closed else fans[~_misfits(vertices, near, fans)]
    faces = used[fans]
    hubs, rows = np.unique(faces[faces >= count] - count, return_inverse=True)
    faces[faces >= count] = count + rows
    places = torch.from_numpy(vertices[np.searchsorted(used, count) :][hubs])
    return Surface(places, torch.from_numpy(faces), fillings.seen[hubs])


def _faces_near(body: Surface, rims: np.ndarray, fillings: np.ndarray) -> np.ndarray:
    """(N, 3) the faces that reach into the box around any hole, from (R,) vertices on rims and their (R,) holes."""
    vertices, faces, count = body.vertices.numpy(), body.faces.numpy(), fillings.max() + 1
    corners = np.full((count, 2, 3), [[np.inf], [-np.inf]], np.float32)
    np.minimum.at(corners[:, 0], fillings, vertices[rims])
    np.maximum.at(corners[:, 1], fillings, vertices[rims])
    boxes = Hierarchy.of(corners.reshape(-1, 3), 2 * np.arange(count)[:, None] + [0, 1, 1])
    return faces[reaching(boxes, vertices, faces)]


def _misfits(vertices: np.ndarray, near: np.ndarray, fillings: np.ndarray) -> np.ndarray:
    """(L,) whether each of the fillings' faces intersects another face, or repeats one of its sides."""
    tree = Hierarchy.of(vertices, faces := np.concatenate([fillings, near]))
    _, sides, copies = np.unique(faces << 32 | np.roll(faces, 1, 1), return_inverse=True, return_counts=True)
    misfits = (copies[sides].reshape(-1, 3) > 1).any(1)
    misfits[tree.rows[all_intersections(tree)]] = True
    return misfits[: len(fillings)]


def _move_hub(vertices: np.ndarray, near: np.ndarray, fans: np.ndarray, hub: int) -> None:
    """To a place nearby where its fan fits, if there is one. A crumpled hole has no flat cap."""
    start = vertices[hub].copy()
    for reach, way in product(HUB_MOVES, product((0, -1, 1), repeat=3)):
        vertices[hub] = start + reach * np.array(way)
        if not _misfits(vertices, near, fans)[fans[:, 2] == hub].any():
            return
    vertices[hub] = start


def _recut(vertices: np.ndarray, fan: np.ndarray) -> np.ndarray:
    """(N, 3) faces without a hub on the rim of a fan, if that is one simple loop; or else the fan."""
    following, loop = dict(fan[:, :2].tolist()), [fan[0, 0]]
    while len(loop) < len(fan):
        loop.append(following.get(loop[-1], loop[0]))
    ears = _ears(vertices, np.array(loop)) if len(set(loop)) == len(loop) else fan[:0]
    return ears if len(ears) else fan


@kernel()
def _ears(vertices: np.ndarray, loop: np.ndarray) -> np.ndarray:
    """(N - 2, 3) faces on a loop of N vertices, by clipping the shortest ear again and again; none if that fails."""
    up, faces = (0.0, 0.0, 0.0), np.empty((len(loop) - 2, 3), np.int64)
    for i in range(len(loop)):
        up = minus(up, cross(point(vertices, loop[i]), point(vertices, loop[i - 1])))
    for size in range(len(loop), 2, -1):
        best, shortest = -1, np.inf
        for i in range(size):
            ear = loop[(i - 1) % size], loop[i], loop[(i + 1) % size]
            a, b, c = point(vertices, ear[0]), point(vertices, ear[1]), point(vertices, ear[2])
            length = dot(minus(c, a), minus(c, a))
            if length >= shortest or dot(normal((a, b, c)), up) <= 0 or is_degenerate((a, b, c), SLIVER * (size > 3)):
                continue
            for j in range(i + 2, i + size - 1):
                p = point(vertices, loop[j % size])
                if min(dot(normal((a, b, p)), up), dot(normal((b, c, p)), up), dot(normal((c, a, p)), up)) >= 0:
                    break
            else:
                best, shortest = i, length
                faces[size - 3, 0], faces[size - 3, 1], faces[size - 3, 2] = ear
        if best < 0:
            return faces[:0]
        for i in range(best, size - 1):
            loop[i] = loop[i + 1]
    return faces
