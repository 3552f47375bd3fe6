"""Triangles as tuples, and whether two triangles intersect."""

import numpy as np

from ..compiling import inlined, kernel
from ..vectors import Vector, cross, dot, minus, point

Triangle = tuple[Vector, Vector, Vector]
Face = tuple[int, int, int]  # the numbers of a triangle's vertices


@inlined
def face_at(faces: np.ndarray, row: int) -> Face:
    i = np.uint64(row)
    return faces[i, 0], faces[i, 1], faces[i, 2]


@inlined
def triangle(vertices: np.ndarray, face: Face) -> Triangle:
    return point(vertices, face[0]), point(vertices, face[1]), point(vertices, face[2])


@inlined
def normal(t: Triangle) -> Vector:
    """Twice as long as the triangle is large."""
    return cross(minus(t[1], t[0]), minus(t[2], t[0]))


@inlined
def holds(face: Face, vertex: int) -> bool:
    return (face[0] == vertex) | (face[1] == vertex) | (face[2] == vertex)


@inlined
def is_degenerate(t: Triangle, clearance: float) -> bool:
    """Whether a corner is within the clearance of the opposite side."""
    u, v, w, up = minus(t[1], t[0]), minus(t[2], t[1]), minus(t[0], t[2]), normal(t)
    return not dot(up, up) > clearance**2 * max(dot(u, u), dot(v, v), dot(w, w))


@inlined
def intersect(vertices: np.ndarray, first: Face, second: Face, clearance: float) -> bool:
    """Whether two faces come within about the clearance of each other, other than at the vertices that they share."""
    a, b = triangle(vertices, first), triangle(vertices, second)
    in_b = holds(second, first[0]), holds(second, first[1]), holds(second, first[2])
    in_a = holds(first, second[0]), holds(first, second[1]), holds(first, second[2])
    return not _lies_beside(a, in_b, b, in_a, clearance) and _intersect(a, in_b, b, in_a, clearance)


@inlined
def _lies_beside(a: Triangle, in_b: tuple[bool, ...], b: Triangle, in_a: tuple[bool, ...], clearance: float) -> bool:
    """Whether, seen from above, b lies beyond a side of a. That settles most neighbours."""
    up = normal(a)
    return (
        _beyond(a[0], cross(minus(a[1], a[0]), up), b, in_a, clearance) & (not in_b[2])
        | _beyond(a[1], cross(minus(a[2], a[1]), up), b, in_a, clearance) & (not in_b[0])
        | _beyond(a[2], cross(minus(a[0], a[2]), up), b, in_a, clearance) & (not in_b[1])
    ) and not (in_a[0] & in_a[1] & in_a[2])


@inlined
def _beyond(origin: Vector, out: Vector, t: Triangle, shared: tuple[bool, ...], clearance: float) -> bool:
    """Whether a triangle's own corners are all clear of a plane, on its outer side."""
    least = min(
        np.inf if shared[0] else dot(minus(t[0], origin), out),
        np.inf if shared[1] else dot(minus(t[1], origin), out),
        np.inf if shared[2] else dot(minus(t[2], origin), out),
    )
    return least * abs(least) > clearance**2 * dot(out, out)


@kernel()
def _intersect(a: Triangle, in_b: tuple[bool, ...], b: Triangle, in_a: tuple[bool, ...], clearance: float) -> bool:
    if _lies_beside(b, in_a, a, in_b, clearance):
        return False
    if in_a[0] + in_a[1] + in_a[2] > 1:  # a hinge, which may be folded flat
        up = normal(a)
        down = minus((0.0, 0.0, 0.0), up)
        folded = not (_beyond(a[0], up, b, in_a, clearance) or _beyond(a[0], down, b, in_a, clearance))
        return folded or (in_a[0] & in_a[1] & in_a[2])
    for k in range(3):
        if not (in_b[k] or in_b[k - 1]) and _meets(a[k], a[k - 1], b, clearance):
            return True
        if not (in_a[k] or in_a[k - 1]) and _meets(b[k], b[k - 1], a, clearance):
            return True
    return False


@kernel()
def _meets(p: Vector, q: Vector, t: Triangle, clearance: float) -> bool:
    """Whether any of a segment is left, once it is clipped to the triangle's extent along each of seven axes."""
    up, start, end = normal(t), 0.0, 1.0
    u, v, w = minus(t[1], t[0]), minus(t[2], t[1]), minus(t[0], t[2])
    for axis in (up, cross(u, up), cross(v, up), cross(w, up), u, v, w):
        slack, step = clearance * np.sqrt(dot(axis, axis)), dot(minus(q, p), axis) + 1e-300
        a, b, c = dot(minus(t[0], p), axis), dot(minus(t[1], p), axis), dot(minus(t[2], p), axis)
        low, high = (min(a, b, c) - slack) / step, (max(a, b, c) + slack) / step
        start, end = max(start, min(low, high)), min(end, max(low, high))
        if start > end:
            return False
    return True
