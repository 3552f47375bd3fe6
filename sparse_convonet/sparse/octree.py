"""Space cut into voxels of mixed sizes: fine where a field has detail, and coarse elsewhere."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..compiling import kernel
from . import keys
from .keys import BITS, DIAGONAL
from .numbering import Numbering, slot

BLOCK = 4  # voxels of a level along the side of the blocks in which it is refined


@dataclass(frozen=True)
class Octree:
    """Voxels of level l are 2**l wide. Block k of a level holds its voxels from 4k - 2 up to 4k + 2.

    A voxel of the `top` level is split wherever the next finer level has a block, and so on down. A leaf's key is that
    of its lowest finest voxel, with its level in place of a batch index.
    """

    blocks: dict[int, Tensor] = field(default_factory=dict)  # sorted keys, for each level below the top
    top: int = 0

    def leaves(self, voxels: Tensor) -> Tensor:
        """The keys of the leaves that hold finest voxels in host memory. It is quickest if neighbours come together."""
        return torch.from_numpy(_leaves(self._table, self.top, voxels.numpy().ravel())).view(voxels.shape)

    @cached_property
    def _table(self) -> np.ndarray:
        """Of all blocks, each named by its middle voxel and its level."""
        names = Numbering()
        for level, blocks in self.blocks.items():
            names.add(keys.pack(keys.unpack(blocks.cpu())[0] * (BLOCK << level), level))
        return names.table


@kernel()
def _leaves(blocks: np.ndarray, top: int, voxels: np.ndarray) -> np.ndarray:
    leaves, last, is_split = np.empty_like(voxels), np.full(top, -1), np.zeros(top, np.bool_)
    for index in range(len(voxels)):
        level = top
        for finer in range(top - 1, -1, -1):
            block = voxels[index] + (BLOCK // 2 << finer) * DIAGONAL & ~(((BLOCK << finer) - 1) * DIAGONAL)
            if block != last[finer]:
                last[finer], is_split[finer] = block, blocks[slot(blocks, block + (finer << 3 * BITS)), 0] >= 0
            if not is_split[finer]:
                break
            level = finer
        leaves[index] = (voxels[index] & ~(((1 << level) - 1) * DIAGONAL)) + (level << 3 * BITS)
    return leaves


def corners_of(cubes: Tensor) -> Tensor:
    """The blocks on the corners of cubes that are as large, but aligned: cube k holds voxels 4k up to 4k + 4.

    If each level's cubes lie in the next one's, leaves that touch differ by one level at most. Only then is a mesh on
    them sure to be a manifold.
    """
    return keys.distinct(keys.spread(cubes, keys.CORNERS))


def level_of(leaves: Tensor) -> Tensor:
    return leaves >> 3 * keys.BITS


def block_bounds(blocks: Tensor, level: int) -> tuple[Tensor, Tensor]:
    """The (B, 3) lowest and highest finest voxels of (B,) blocks."""
    low = BLOCK * keys.unpack(blocks)[0] - BLOCK // 2 << level
    return low, low + (BLOCK << level) - 1
