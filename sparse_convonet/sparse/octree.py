"""Space cut into voxels of mixed sizes: fine where a field has detail, and coarse elsewhere."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from . import keys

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
        """The (N,) keys of the leaves that hold (N,) finest voxels. It is quickest if they come in sorted runs."""
        levels, inside = torch.full_like(voxels, self.top), torch.ones_like(voxels, dtype=torch.bool)
        for level in sorted(self.blocks, reverse=True):
            blocks = keys.halved(voxels + (BLOCK // 2 << level) * sum(keys.STEPS), level + 2)
            inside &= keys.find(self.blocks[level], blocks) >= 0
            levels -= inside.long()
        return (voxels & ~(((1 << levels) - 1) * sum(keys.STEPS))) + (levels << 3 * keys.BITS)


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
