"""Kernel maps: which input row feeds which output row through each of a kernel's K weights."""

from collections.abc import Callable

import torch
from torch import Tensor

from .keys import unpack
from .voxels import Voxels


def kernel_map(source: Voxels, target: Voxels, neighbours: Callable[[Voxels], Tensor]) -> Tensor:
    """A cached (K, len(target)) int32 table of rows of `source`, -1 where the voxel is absent."""
    if source is target:
        return source.cached(neighbours)
    if target.cell == tuple(2 * side for side in source.cell):
        return source.cached(_family, target)[0]
    if source.cell == tuple(2 * side for side in target.cell):
        return target.cached(_family, source)[1]
    raise ValueError("a convolution goes to the same voxels, or to voxels twice or half as large")


def _family(fine: Voxels, coarse: Voxels) -> tuple[Tensor, Tensor]:
    """The (8, len(coarse)) table of children and the (8, len(fine)) table of parents, by octant."""
    parents = coarse.find(fine.parent_keys)
    rows = torch.nonzero(parents >= 0)[:, 0]
    parents, odd = parents[rows], unpack(fine.keys[rows])[0] & 1
    octants = 4 * odd[:, 0] + 2 * odd[:, 1] + odd[:, 2]
    down, up = (rows.new_full((8, len(voxels)), -1, dtype=torch.int32) for voxels in (coarse, fine))
    down[octants, parents] = rows.int()
    up[octants, rows] = parents.int()
    return down, up
