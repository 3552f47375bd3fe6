"""A bounding volume hierarchy that is quick to build and follows a changing mesh."""

from typing import Any, NamedTuple, Self, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from ..compiling import inlined, kernel
from .triangles import Face, face_at, triangle

WAYS = 8  # children of a node
CLEARANCE = 1e-3  # voxels between faces, or more far from the origin, so that rounding to float32 keeps them apart
Box = tuple[float, float, float, float, float, float]  # the lowest corner, and the highest
EMPTY = cast(Box, tuple(np.array([np.inf, -np.inf], np.float32).repeat(3)))


class Hierarchy(NamedTuple):
    """Node n has the children 8n + 1 to 8n + 8. The last nodes are the faces, in Morton order."""

    vertices: np.ndarray  # (V, 3) float32. After moving one, `refit` its faces
    faces: np.ndarray  # (F, 3)
    rows: np.ndarray  # (F,) of those faces in the mesh that was given
    boxes: np.ndarray  # (N, 6, 8): row n + 1 holds the boxes of node n's children
    first: int  # the node of the first face
    clearance: float

    @classmethod
    def of(cls, vertices: np.ndarray, faces: np.ndarray) -> Self:
        """For a mesh with some faces."""
        low, high = float(vertices.min()), float(vertices.max())
        rows = _morton_codes(vertices, faces, low, high)
        rows.sort()
        rows &= (1 << len(faces).bit_length()) - 1
        first = len(faces) // (WAYS - 1) + 1
        boxes = np.empty((first + 1, 6, WAYS), np.float32)
        tree = cls(vertices, faces.take(rows, 0), rows, boxes, first, max(CLEARANCE, max(-low, high) / 2**22))
        _fit(tree)
        return tree


@kernel()
def _morton_codes(vertices: np.ndarray, faces: np.ndarray, low: float, high: float) -> np.ndarray:
    """(F,) each face's place along a Z curve, above the bits of its row."""
    spare = int(np.log2(len(faces))) + 1
    codes, scale = np.empty(len(faces), np.int64), ((1 << min((63 - spare) // 3, 16)) - 1) / (3 * (high - low) + 1)
    for row in range(len(faces)):
        a, b, c = triangle(vertices, face_at(faces, row))
        x, y, z = a[0] + b[0] + c[0] - 3 * low, a[1] + b[1] + c[1] - 3 * low, a[2] + b[2] + c[2] - 3 * low
        codes[row] = (_spread(x * scale) << 2 | _spread(y * scale) << 1 | _spread(z * scale)) << spare | row
    return codes


@inlined
def _spread(place: float) -> int:
    """Sixteen bits, each moved to three times its position."""
    bits = int(place)
    bits = (bits | bits << 16) & 0xFF0000FF
    bits = (bits | bits << 8) & 0xF00F00F00F
    bits = (bits | bits << 4) & 0xC30C30C30C3
    return (bits | bits << 2) & 0x249249249249


@kernel()
def _fit(tree: Hierarchy) -> None:
    boxes = tree.boxes
    for node in range(WAYS * tree.first, -1, -1):
        box = EMPTY
        if node < tree.first:
            for child in range(WAYS * node + 1, WAYS * node + WAYS + 1):
                box = union(box, box_at(boxes, child))
        elif node < tree.first + len(tree.faces):
            box = box_of(tree.vertices, face_at(tree.faces, node - tree.first), tree.clearance)
        _put(boxes, node, box)


@kernel()
def refit(tree: Hierarchy, face: int) -> None:
    """Give a changed face its new box, and widen those above it."""
    node, box = tree.first + face, box_of(tree.vertices, face_at(tree.faces, face), tree.clearance)
    _put(tree.boxes, node, box)
    while node:
        node = (node - 1) // WAYS
        wider = union(box, box_at(tree.boxes, node))
        if wider == box_at(tree.boxes, node):
            break
        _put(tree.boxes, node, wider)


@inlined
def remove(tree: Hierarchy, face: int) -> None:
    """Its corners become -1."""
    tree.faces[face, 0] = tree.faces[face, 1] = tree.faces[face, 2] = -1
    _put(tree.boxes, tree.first + face, EMPTY)


@inlined
def box_of(vertices: np.ndarray, face: Face, clearance: float) -> Box:
    (a, b, c), slack = face, np.float32(clearance)
    x = vertices[a, 0], vertices[b, 0], vertices[c, 0]
    y = vertices[a, 1], vertices[b, 1], vertices[c, 1]
    z = vertices[a, 2], vertices[b, 2], vertices[c, 2]
    return min(x) - slack, min(y) - slack, min(z) - slack, max(x), max(y), max(z)


@inlined
def box_at(boxes: np.ndarray, node: int) -> Box:
    i, j = _slot(node)
    return boxes[i, 0, j], boxes[i, 1, j], boxes[i, 2, j], boxes[i, 3, j], boxes[i, 4, j], boxes[i, 5, j]


@inlined
def _put(boxes: np.ndarray, node: int, box: Box) -> None:
    i, j = _slot(node)
    boxes[i, 0, j], boxes[i, 1, j], boxes[i, 2, j], boxes[i, 3, j], boxes[i, 4, j], boxes[i, 5, j] = box


@inlined
def _slot(node: int) -> tuple[Any, Any]:
    return divmod(np.uint64(node + WAYS - 1), np.uint64(WAYS))


@inlined
def union(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2]), max(a[3], b[3]), max(a[4], b[4]), max(a[5], b[5])


@inlined
def overlap(a: Box, b: Box) -> bool:
    return (a[0] <= b[3]) & (a[1] <= b[4]) & (a[2] <= b[5]) & (b[0] <= a[3]) & (b[1] <= a[4]) & (b[2] <= a[5])


@cast(Any, intrinsic)
def children_in(_: Any, boxes: Any, node: Any, box: Any) -> Any:
    """A bit for each child of a node that overlaps a box. LLVM would not compare all eight at once by itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (boxes, node, box), index = arguments, ir.IntType(64)
        lanes, hits = ir.VectorType(ir.FloatType(), WAYS), ir.VectorType(ir.IntType(1), WAYS)([1] * WAYS)
        rows = builder.bitcast(context.make_array(signature.args[0])(context, builder, boxes).data, lanes.as_pointer())
        for k in range(6):
            own = builder.load(builder.gep(rows, [builder.add(builder.mul(node, index(6)), index(6 + k))]), align=4)
            limit = builder.insert_element(lanes(None), builder.extract_value(box, (k + 3) % 6), index(0))
            limit = builder.shuffle_vector(limit, limit, ir.VectorType(ir.IntType(32), WAYS)(None))
            hits = builder.and_(hits, builder.fcmp_ordered("<=" if k < 3 else ">=", own, limit))
        return builder.zext(builder.bitcast(hits, ir.IntType(WAYS)), index)

    return types.int64(boxes, types.int64, types.UniTuple(types.float32, 6)), generate


@inlined
def first_child(node: int, bits: int) -> tuple[int, int]:
    """The first of a node's children among some bits, and the other bits."""
    return WAYS * node + 1 + trailing_zeros(bits), bits & bits - 1  # type: ignore[call-arg]


@inlined
def faces_in(tree: Hierarchy, box: Box, found: np.ndarray) -> int:
    """How many faces overlap a box. They are put at the start of `found`, which has room for every node."""
    found[-1], depth, count = 0, 1, 0  # its other end is a stack
    while depth:
        node, depth = found[-depth], depth - 1
        bits = children_in(tree.boxes, node, box)
        while bits:
            child, bits = first_child(node, bits)
            if child < tree.first:
                depth += 1
                found[-depth] = child
            else:
                found[count], count = child - tree.first, count + 1
    return count


@kernel()
def reaching(tree: Hierarchy, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F,) whether the box of each face of another mesh overlaps that of any in the tree."""
    found, reaches = np.empty(WAYS * len(tree.boxes), np.int64), np.empty(len(faces), np.bool_)
    for row in range(len(faces)):
        reaches[row] = faces_in(tree, box_of(vertices, face_at(faces, row), tree.clearance), found) > 0
    return reaches
