"""Trilinear interpolation in one launch for each volume: a binary search of the keys finds each column's corners."""

# Triton acts on the annotations of a kernel, so its other arguments have none.
# mypy: allow-untyped-defs, allow-incomplete-defs

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import keys
from ..grid import Points
from ..interpolation import Interpolation
from ..tensor import Voxels
from .convolution import block, cells, gather

QUERIES = 128  # in a program
BITS, BIAS, VOID = tl.constexpr(keys.BITS), tl.constexpr(keys.BIAS), tl.constexpr(float(keys.VOID))
STEP_X, STEP_Y = map(tl.constexpr, keys.STEPS[:2])


def _sample(points: Points, sets: list[Voxels], features: Sequence[Tensor]) -> Tensor:
    samples = features[0].new_zeros(len(points), features[0].shape[1], dtype=torch.float32)
    for voxels, volume in zip(sets, features, strict=True):
        _transfer(samples, volume.contiguous(), points, voxels, backwards=False)
    return samples


def _splat(points: Points, sets: list[Voxels], grad: Tensor) -> list[Tensor]:
    volumes, grad = [grad.new_zeros(len(voxels), grad.shape[1]) for voxels in sets], grad.contiguous()
    for voxels, volume in zip(sets, volumes, strict=True):
        _transfer(grad, volume, points, voxels, backwards=True)
    return volumes


def _transfer(samples: Tensor, features: Tensor, points: Points, voxels: Voxels, backwards: bool) -> None:
    count, channels = samples.shape
    grid = triton.cdiv(count, QUERIES), triton.cdiv(channels, block(channels))
    queries = points.xyz.float().contiguous(), points.batch.contiguous(), count
    lookup = voxels.keys.contiguous(), len(voxels), (1 << len(voxels).bit_length()) // 2, *map(float, voxels.cell)
    with torch.cuda.device_of(samples):
        transfer_kernel[grid](samples, features, *queries, *lookup, channels, block(channels), QUERIES, backwards)


interpolate = Interpolation(_sample, _splat)


@triton.jit
def _split(xyz, present, cell):
    """The biased coordinate of the voxel centre at or below each position, and the way from it to the next."""
    centred = tl.div_rn(tl.load(xyz, present, other=0.0), tl.cast(cell, tl.float32)) - 0.5
    centred = tl.minimum(tl.maximum(centred, -VOID), VOID)
    low = tl.floor(centred)
    return low.to(tl.int64) + BIAS, centred - low


@triton.jit
def _count_below(keys, size, step, wanted):
    """How many of the sorted keys are less than each wanted one. `step` is the largest power of two up to `size`."""
    count = tl.zeros(wanted.shape, tl.int32)
    while step > 0:
        inside = count + step <= size
        count += tl.where(inside & (tl.load(keys + count + step - 1, inside) < wanted), step, 0)
        step //= 2
    return count


@triton.jit(do_not_specialize=["count", "size", "step"])
def transfer_kernel(
    samples, features, xyz, batch, count, keys, size, step, cell_x, cell_y, cell_z,
    CHANNELS: tl.constexpr, BLOCK: tl.constexpr, QUERIES: tl.constexpr, BACKWARDS: tl.constexpr,
):  # fmt: skip
    """Add the weighted features of each point's corners to its sample or, BACKWARDS, its sample to the corners."""
    queries = tl.program_id(0).to(tl.int64) * QUERIES + tl.arange(0, QUERIES)
    channels, present = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK), queries < count
    x, u = _split(xyz + 3 * queries, present, cell_x)
    y, v = _split(xyz + 3 * queries + 1, present, cell_y)
    z, w = _split(xyz + 3 * queries + 2, present, cell_z)
    lowest = (tl.load(batch + queries, present, other=0).to(tl.int64) << 3 * BITS) + x * STEP_X + y * STEP_Y + z
    sample = gather(samples, queries, present, channels, CHANNELS)
    for dx in tl.static_range(2):
        for dy in tl.static_range(2):
            key = lowest + (STEP_X * dx + STEP_Y * dy)
            rows = _count_below(keys, size, step, key)
            for dz in tl.static_range(2):  # the upper corner is next in order
                found = present & (tl.load(keys + rows, rows < size, other=-1) == key + dz)
                weight = ((u if dx else 1 - u) * (v if dy else 1 - v) * (w if dz else 1 - w))[:, None]
                corners, mask = cells(features, rows, found, channels, CHANNELS)
                if BACKWARDS:
                    tl.atomic_add(corners, weight * sample, mask, sem="relaxed")
                else:
                    sample += weight * tl.load(corners, mask, other=0.0).to(tl.float32)
                rows += found.to(tl.int32)
    if not BACKWARDS:
        pointers, mask = cells(samples, queries, present, channels, CHANNELS)
        tl.store(pointers, sample, mask)
