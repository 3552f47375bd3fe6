"""The marching-cubes table, derived rather than listed.

Corner 4x + 2y + z of a cube is at (x, y, z), and bit c of a case says that corner c is solid. The surface's outline
on a face depends on that face alone, and no other edge lies in a face, so neighbouring cubes join into a manifold.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import torch
from torch import Tensor

Edge = tuple[int, int]  # two corners, the lower first
EDGES = [(corner, corner | bit) for bit in (4, 2, 1) for corner in range(8) if not corner & bit]
# Towards -x, +x, -y, +y, -z and +z, each anticlockwise from outside.
FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


@cache
def triangle_table() -> Tensor:
    """(256, T, 3) indices into EDGES, padded with -1. Triangles face the air."""
    cases = [
        [EDGES.index(edge) for loop in _loops(case) for edge in next(_triangulations(loop))] for case in range(256)
    ]
    longest = max(map(len, cases))
    return torch.tensor([case + [-1] * (longest - len(case)) for case in cases]).view(256, -1, 3)


def _loops(case: int) -> Iterator[list[Edge]]:
    """The closed outlines of the surface. Where a face is ambiguous its solid corners are joined, for thin parts."""
    following: dict[Edge, Edge] = {}
    for face in FACES:
        sides = pairwise((*face, face[0]))
        cuts = [((min(a, b), max(a, b)), case >> b & 1) for a, b in sides if (case >> a ^ case >> b) & 1]
        following |= {edge: cuts[i - 1][0] for i, (edge, enters_solid) in enumerate(cuts) if enters_solid}
    while following:
        loop = [min(following)]
        while (edge := following.pop(loop[-1])) != loop[0]:
            loop.append(edge)
        yield loop


def _triangulations(loop: list[Edge]) -> Iterator[list[Edge]]:
    """The ways to fill a loop, three edges to a triangle, with no diagonal in a face of the cube."""
    if len(loop) == 2:
        yield []
    for apex in range(1, len(loop) - 1):
        halves = loop[: apex + 1], loop[apex:]
        if not any(len(half) > 2 and {*half[0], *half[-1]} <= set(face) for half in halves for face in FACES):
            for first in _triangulations(halves[0]):
                for second in _triangulations(halves[1]):
                    yield [*first, loop[0], loop[apex], loop[-1], *second]
