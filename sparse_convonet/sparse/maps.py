"""Kernel maps: which input row feeds which output row through each of a kernel's K weights."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..errors import InputError
from .keys import BITS, doubled, offsets, spread
from .tensor import Voxels

SIZES = {1: (1, 3, 5), 2: (2, 3)}  # of kernels, for each stride
Neighbours = Callable[[Voxels, int], Tensor]  # the (size**3, N) table of a set with itself


def check_kernel(size: int, stride: int) -> None:
    if not (isinstance(size, int) and isinstance(stride, int) and size in SIZES.get(stride, ())):
        raise InputError(
            f"a kernel has size 1, 3 or 5 at stride 1, or size 2 or 3 at stride 2, not size {size} at stride {stride}"
        )


def scale_of(target: Voxels, source: Voxels, size: int) -> float:
    """How many times as large the target's voxels are, if a kernel of that size can go there."""
    for scale, stride in [(1, 1), (2, 2), (0.5, 2)]:
        if size in SIZES[stride] and target.cell == tuple(scale * side for side in source.cell):
            return scale
    raise InputError("kernels of size 1, 3 and 5 go to voxels as large, and of 2 and 3 to those twice or half as large")


def kernel_map(source: Voxels, target: Voxels, size: int, neighbours: Neighbours) -> Tensor:
    """A (size**3, len(target)) int32 table of rows of `source`, -1 where the voxel is absent.

    It is cached with the finer set. Two sets of one size would keep each other alive, so theirs is not.
    """
    scale = scale_of(target, source, size)
    if scale == 1:
        return source.cached(neighbours, size) if source is target else around(source, target.keys, size)
    tables = _family if size == 2 else _overlapping
    return source.cached(tables, target)[0] if scale == 2 else target.cached(tables, source)[1]


def around(voxels: Voxels, keys: Tensor, size: int) -> Tensor:
    """(size**3, M) rows of the voxels under a kernel at each of (M,) keys, or -1."""
    return voxels.find(spread(keys, offsets(size))).int()


def _family(fine: Voxels, coarse: Voxels) -> tuple[Tensor, Tensor]:
    """The (8, len(coarse)) table of children and the (8, len(fine)) table of parents, by octant."""
    parents, rows = coarse.find(fine.parent_keys), torch.arange(len(fine), device=fine.keys.device)
    octants = (fine.keys >> 2 * BITS - 2 & 4) + (fine.keys >> BITS - 1 & 2) + (fine.keys & 1)
    down, up = (rows.new_full((8, size), -1, dtype=torch.int32) for size in (len(coarse) + 1, len(fine)))
    down[octants, parents] = rows.int()  # orphans land in the spare last column
    up[octants, rows] = parents.int()
    return down[:, :-1].contiguous(), up


def _overlapping(fine: Voxels, coarse: Voxels) -> tuple[Tensor, Tensor]:
    """The same two tables for a kernel of size 3, which is centred on each coarse voxel's lowest child."""
    down = around(fine, doubled(coarse.keys), 3)
    rows = torch.arange(len(coarse), dtype=torch.int32, device=down.device).expand_as(down)
    up = down.new_full((27, 1 + len(fine)), -1).scatter_(1, 1 + down.long(), rows)  # the absent land in a spare column
    return down, up[:, 1:].contiguous()
