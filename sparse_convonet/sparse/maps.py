"""Kernel maps: which input row feeds which output row through each of a kernel's K weights."""

from collections.abc import Callable

import torch
from torch import Tensor

from .keys import BITS
from .voxels import Voxels


def kernel_map(source: Voxels, target: Voxels, neighbours: Callable[[Voxels], Tensor]) -> Tensor:
    """A cached (K, len(target)) int32 table of rows of `source`, -1 where the voxel is absent."""
    if source is target:
        return source.cached(neighbours)
    return source.cached(_family, target)[0] if is_coarser(target, source) else target.cached(_family, source)[1]


def is_coarser(target: Voxels, source: Voxels) -> bool:
    """Whether the target's voxels are twice as large as the source's, rather than half."""
    if target.cell not in [tuple(scale * side for side in source.cell) for scale in (2, 0.5)]:
        raise ValueError("a convolution goes to the same voxels, or to voxels twice or half as large")
    return target.cell > source.cell


def _family(fine: Voxels, coarse: Voxels) -> tuple[Tensor, Tensor]:
    """The (8, len(coarse)) table of children and the (8, len(fine)) table of parents, by octant."""
    parents, rows = coarse.find(fine.parent_keys), torch.arange(len(fine), device=fine.keys.device)
    octants = (fine.keys >> 2 * BITS - 2 & 4) + (fine.keys >> BITS - 1 & 2) + (fine.keys & 1)
    down, up = (rows.new_full((8, size), -1, dtype=torch.int32) for size in (len(coarse) + 1, len(fine)))
    down[octants, parents] = rows.int()  # orphans land in the spare last column
    up[octants, rows] = parents.int()
    return down[:, :-1].contiguous(), up
