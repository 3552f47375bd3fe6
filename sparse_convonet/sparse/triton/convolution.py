"""Sparse convolution as an implicit GEMM: a program gathers rows straight into the operands of its products."""

# Triton acts on the annotations of a kernel, so its other arguments have none.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..convolution import Convolution
from ..reference import neighbours

ROWS = 64  # output voxels in a tile: twice as many overflow the shared memory of most GPUs in float32
MAX_TILES = 32  # that one program sums into its share of a weight's gradient


def block(channels: int) -> int:
    """The channels in a tile. Tensor cores take no fewer than 16."""
    return min(max(triton.next_power_of_2(channels), 16), 64)


def tiling(channels_in: int, channels_out: int) -> dict[str, int]:
    return {
        "C_IN": channels_in,
        "C_OUT": channels_out,
        "IN": block(channels_in),
        "OUT": block(channels_out),
        "ROWS": ROWS,
    }


def _multiply(features: Tensor, weight: Tensor, bias: Tensor, table: Tensor) -> Tensor:
    (offsets, count), shapes = table.shape, tiling(*weight.shape[1:])
    out = features.new_empty(count, len(bias))
    grid = triton.cdiv(count, ROWS), triton.cdiv(len(bias), shapes["OUT"])
    with torch.cuda.device_of(out):
        operands = features.contiguous(), weight.contiguous(), bias.float().contiguous()
        multiply_kernel[grid](out, *operands, table, count, OFFSETS=offsets, **shapes)
    return out


def _correlate(features: Tensor, grad: Tensor, table: Tensor) -> Tensor:
    (offsets, count), channels = table.shape, (features.shape[1], grad.shape[1])
    shapes, tiles = tiling(*channels), MAX_TILES if count > MAX_TILES * ROWS else 1
    shares = grad.new_empty(triton.cdiv(count, tiles * ROWS), offsets, *channels, dtype=torch.float32)
    grid = len(shares), offsets, triton.cdiv(channels[0], shapes["IN"]) * triton.cdiv(channels[1], shapes["OUT"])
    with torch.cuda.device_of(grad):
        correlate_kernel[grid](shares, features.contiguous(), grad, table, count, TILES=tiles, **shapes)
    return shares.sum(0)


convolve = Convolution(neighbours, _multiply, _correlate)


@triton.jit
def cells(matrix, rows, present, columns, WIDTH: tl.constexpr):
    """Pointers to a tile of a row-major matrix, and the mask of those that exist."""
    pointers = matrix + rows.to(tl.int64)[:, None] * WIDTH + columns[None, :]
    return pointers, present[:, None] & (columns < WIDTH)[None, :]


@triton.jit
def gather(matrix, rows, present, columns, WIDTH: tl.constexpr):
    pointers, mask = cells(matrix, rows, present, columns, WIDTH)
    return tl.load(pointers, mask, other=0.0)


@triton.jit(do_not_specialize=["count"])
def multiply_kernel(
    out, features, weight, bias, table, count,
    OFFSETS: tl.constexpr, C_IN: tl.constexpr, C_OUT: tl.constexpr,
    IN: tl.constexpr, OUT: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """One tile of the output. Offsets and blocks of channels form one loop, so that its loads can be pipelined."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    outputs = tl.program_id(1) * OUT + tl.arange(0, OUT)
    total = tl.zeros((ROWS, OUT), tl.float32)
    for step in range(OFFSETS * ((C_IN + IN - 1) // IN)):
        offset, inputs = step % OFFSETS, step // OFFSETS * IN + tl.arange(0, IN)
        sources = tl.load(table + offset * count.to(tl.int64) + rows, rows < count, other=-1)
        left = gather(features, sources, sources >= 0, inputs, C_IN)
        right = gather(weight, offset * C_IN + inputs, inputs < C_IN, outputs, C_OUT)
        total = tl.dot(left, right, total, input_precision="tf32x3")  # float32's accuracy on tensor cores
    pointers, mask = cells(out, rows, rows < count, outputs, C_OUT)
    tl.store(pointers, total + tl.load(bias + outputs, outputs < C_OUT)[None, :], mask)


@triton.jit(do_not_specialize=["count"])
def correlate_kernel(
    shares, features, grad, table, count,
    TILES: tl.constexpr, C_IN: tl.constexpr, C_OUT: tl.constexpr,
    IN: tl.constexpr, OUT: tl.constexpr, ROWS: tl.constexpr,
):  # fmt: skip
    """What a run of rows adds to one tile of one offset's weight. Shares are summed afterwards, without atomics."""
    share, offset, across = tl.program_id(0), tl.program_id(1), (C_OUT + OUT - 1) // OUT
    inputs = tl.program_id(2) // across * IN + tl.arange(0, IN)
    outputs = tl.program_id(2) % across * OUT + tl.arange(0, OUT)
    total = tl.zeros((IN, OUT), tl.float32)
    for tile in range(TILES):
        rows = (share * TILES + tile) * ROWS + tl.arange(0, ROWS)
        sources = tl.load(table + offset * count.to(tl.int64) + rows, rows < count, other=-1)
        left = gather(features, sources, sources >= 0, inputs, C_IN)
        right = gather(grad, rows, sources >= 0, outputs, C_OUT)
        total = tl.dot(tl.trans(left), right, total, input_precision="tf32x3")
    pointers, mask = cells(shares, (share * tl.num_programs(1) + offset) * C_IN + inputs, inputs < C_IN, outputs, C_OUT)
    tl.store(pointers, total, mask)
