"""Marching cubes on an octree's dual cells, in host memory."""

import numba
import numpy as np
import torch
from torch import Tensor

from ..compiling import kernel
from ..sparse.keys import BITS, DIAGONAL, PLACE, STEPS
from .lattice import OCCUPIED, SEEN
from .triangle_table import EDGES, FACES, triangle_table

LEVEL = 3 * BITS  # the first bit of a leaf's level, and of an edge's axis
EDGE_ENDS, FACE_CORNERS = np.array(EDGES), np.array(FACES)
FACE_MASKS = (1 << FACE_CORNERS).sum(1)


def march(cells: Tensor, corners: Tensor, nodes: Tensor, samples: Tensor, unseen: float) -> tuple[Tensor, ...]:
    """For (N,) cells whose (N, 8) corners are rows of the `nodes` and their `samples`.

    It gives the (F, 3) names of the edges that triangles join, their (F,) cells, and the cells that the surface goes
    on to. An edge is named by the lowest finest voxel under the face between its leaves, and by its axis.
    """
    arrays = (tensor.numpy() for tensor in (cells, corners, nodes, samples, triangle_table()))
    return tuple(map(torch.from_numpy, _march(*arrays, unseen)))


@kernel()
def _march(
    cells: np.ndarray, corners: np.ndarray, nodes: np.ndarray, samples: np.ndarray, table: np.ndarray, unseen: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = table.shape[1] * len(cells)  # only the pages that are written take memory
    names, owners, beyond = np.empty((most, 3), np.int64), np.empty(most, np.int64), np.empty(6 * len(cells), np.int64)
    leaves, count, onward = np.empty(8, np.int64), 0, 0
    for row in range(len(cells)):
        case, seen = 0, False
        for corner in range(8):
            node = corners[row, corner]
            case |= (samples[node, OCCUPIED] > 0) << corner
            seen |= samples[node, SEEN] > unseen
            leaves[corner] = nodes[node]
        if not (seen and 0 < case < 255):
            continue
        for triangle in range(table.shape[1]):
            if table[case, triangle, 0] < 0:
                break
            for side in range(3):
                names[count, side] = _edge_name(leaves, table[case, triangle, side])
            a, b, c, owners[count] = names[count, 0], names[count, 1], names[count, 2], cells[row]
            count += a != b and b != c and c != a  # two edges of a cell may join the same leaves
        for face in range(6):
            if 0 < case & FACE_MASKS[face] < FACE_MASKS[face]:
                beyond[onward] = _behind(cells[row], leaves, face)
                onward += beyond[onward] >= 0
    return names[:count], owners[:count], beyond[:onward]


@numba.njit(forceinline=True)
def _edge_name(leaves: np.ndarray, edge: int) -> int:
    below, above, axis = leaves[EDGE_ENDS[edge, 0]], leaves[EDGE_ENDS[edge, 1]], edge // 4
    over = below + (STEPS[axis] << (below >> LEVEL)) if below >> LEVEL < above >> LEVEL else above
    return (over & PLACE) - STEPS[axis] + (axis << LEVEL)


@numba.njit(forceinline=True)
def _behind(cell: int, leaves: np.ndarray, face: int) -> int:
    """The cell at the far end of an edge of the face's smallest leaf, or -1 if the face has no area."""
    smallest = leaves[FACE_CORNERS[face, 0]]
    for corner in range(1, 4):
        smallest = min(smallest, leaves[FACE_CORNERS[face, corner]])
    start, step, within = cell + DIAGONAL, STEPS[face // 2], (1 << (smallest >> LEVEL)) - 1
    if start & within * (DIAGONAL - step):
        return -1
    return ((start | within * step) + step if face % 2 else (start - step) & ~(within * step)) - DIAGONAL
