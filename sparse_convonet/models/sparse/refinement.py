"""Where the next pass runs. Its unit is a block: four of its own voxels across, and so two of the last pass's."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ...sparse import keys, sum_by
from ...sparse.octree import BLOCK

FIRST_BLOCKS, COARSEST = 250, 32  # the first pass has at most so many blocks, or voxels of so many typical ones
AFFORDABLE = 14_000  # blocks: the fewer a level has, the less gain will do
OWN = 8  # times more that a block's own points count: on a wall, about as much as all its neighbours'
NEEDED = 2.5  # blocks around a part that are refined with it
FEWEST = 4  # points in and around a block, without which it is not refined
PLENTY = 100  # and with which coarse voxels may hide detail
FINEST_BLOCKS = 2500  # that may be refined below the typical voxel, or more in a large scan


@dataclass(frozen=True)
class Part:
    """The share of a larger scan that a cascade is for. Its other points are context."""

    box: Tensor  # (2, 3) in the finest voxels
    top: int  # the first pass's level, which is the same for all parts
    share: float  # of the scan's surface, in the box

    def holds(self, blocks: Tensor, level: int, margin: float = 0) -> Tensor:
        """(B,) whether the centres of a level's blocks lie in the box, or within so many blocks of it."""
        centres, (low, high) = keys.unpack(blocks)[0] + 0.5, self.box.to(blocks.device) / (BLOCK << level)
        return ((centres + margin > low) & (centres - margin <= high)).all(1)

    def share_of(self, blocks: Tensor, level: int) -> float:
        """Of the whole scan's blocks, for (B,) that include context. So all parts judge the scan's size alike."""
        own = int(self.holds(blocks, level).sum())
        return self.share * len(blocks) / own if own and self.share else 1


def first_level(xyz: Tensor, typical: int, passes: int) -> int:
    """At which the first of at most so many passes runs, for (N, 3) points in the finest voxels."""
    level = min(4 * typical, 1 << passes - 1).bit_length() - 1
    blocks = keys.distinct(keys.cells(xyz, BLOCK << level))
    while level + 1 < passes and 1 << level < COARSEST * typical and len(blocks) > FIRST_BLOCKS:
        level, blocks = level + 1, keys.distinct(keys.halved(blocks))
    return level


@dataclass(frozen=True)
class Blocks:
    """The blocks of one level that hold points."""

    keys: Tensor  # (B,)
    rows: Tensor  # (N,) each point's
    pairs: Tensor  # (2, L) of blocks that touch

    @classmethod
    def of(cls, xyz: Tensor, level: int) -> Self:
        blocks, rows = keys.grouped(keys.cells(xyz, BLOCK << level))
        return cls(blocks, rows, keys.adjacent(blocks))

    def around(self, values: Tensor) -> Tensor:
        """(B, ...) sums over each block and those that touch it."""
        return sum_by(self.pairs[0], values.index_select(0, self.pairs[1]), len(self.keys))

    def worthwhile(self, allowed: Tensor, gains: Tensor, least_gain: float, voxel: float, share: float) -> Tensor:
        """(B,) which of the `allowed` blocks to refine, after a pass whose `voxel` is so many typical ones.

        That pass forecast the (B,) `gains`, in its own voxels, and the blocks are that `share` of their scan. A block
        is read with those around it, so their gains are pooled by points: a stray one beside a wall has little say.
        """
        counts = torch.bincount(self.rows).float()
        sums = torch.stack([counts * gains, counts], dim=1)
        around = self.around(sums)
        pooled, total = (around + OWN * sums).T
        gains, points = pooled / total, around[:, 1]
        gains = gains.where(allowed & (points >= FEWEST), -1)
        bar = min(len(gains) / share / AFFORDABLE, 1) * least_gain / min(voxel, 2) ** 3
        chosen = (gains > bar) | allowed & (points >= PLENTY) & (voxel > 3)
        most = max(int(share * FINEST_BLOCKS), len(gains) // 8)  # so that no pass is larger than the typical one
        return chosen & (gains > gains.topk(most + 1).values[-1]) if voxel <= 1 and len(gains) > most else chosen
