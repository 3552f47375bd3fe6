"""Sparse convolution: each tile of output voxels lists its pairs for one offset and multiplies them in place."""

import numba
import numpy as np
import torch
from torch import Tensor

from ...compiling import kernel
from ..convolution import Convolution
from ..jit import launch
from ..keys import STEPS
from ..precision import ALLOWED
from ..tensor import Voxels
from .gemm import HAS_PAIRS, as_array, empty, gemm, multiples, widened
from .quantizing import dequantize, quantized

TILE = 192  # output voxels whose rows stay in cache through all the offsets
FEWEST = 400  # voxels for which quantizing the weight pays. The features' only does under a kernel of size 3 or more


def neighbours(voxels: Voxels, size: int = 3) -> Tensor:
    """(size**3, N) rows of each voxel's neighbours, or -1."""
    return torch.from_numpy(launch(_merge_neighbours, voxels.keys.numpy(), (0,) * size))


def _multiply(features: Tensor, weight: Tensor, bias: Tensor, table: Tensor) -> Tensor:
    start = widened(bias)
    out, factors = empty(table.shape[1], len(start)), (as_array(features), widened(weight))
    worthwhile = HAS_PAIRS and features.shape[1] % 2 == 0 and len(features) and len(weight) > 8 and len(out) >= FEWEST
    if ALLOWED.get() and worthwhile and (integers := quantized(*factors)):
        sums = out.view(np.int32)
        launch(_multiply_tiles, sums, *integers[:2], np.zeros(len(start), np.int32), table.numpy())
        launch(dequantize, sums, np.float32(integers[2]), start)
    else:
        launch(_multiply_tiles, out, *factors, start, table.numpy())
    return torch.from_numpy(out[:, : len(bias)]).contiguous()


def _correlate(features: Tensor, grad: Tensor, table: Tensor) -> Tensor:
    return torch.from_numpy(
        launch(_correlate_tiles, as_array(features), widened(grad), table.numpy())[..., : grad.shape[1]]
    )


convolve = Convolution(neighbours, _multiply, _correlate, autocasts=False)


@numba.njit(forceinline=True)
def _list_pairs(
    rows: np.ndarray, start: int, stop: int, width_in: int, width_out: int, inputs: np.ndarray, outputs: np.ndarray
) -> int:
    """Write where the rows of one tile's pairs begin in the input and the output, and count them. No branches."""
    count = 0
    for row in range(start, stop):
        inputs[count], outputs[count] = rows[row] * width_in, row * width_out
        count += rows[row] >= 0
    return count


@kernel(parallel=True)
def _multiply_tiles(
    out: np.ndarray, features: np.ndarray, weight: np.ndarray, bias: np.ndarray, table: np.ndarray, threads: int
) -> None:
    offsets, width_in, width_out = weight.shape
    tiles = (len(out) + TILE * threads - 1) // (TILE * threads) * threads
    for thread in numba.prange(threads):
        inputs, outputs = np.empty(TILE, np.int64), np.empty(TILE, np.int64)
        channels, weight_rows = multiples(width_in, 1), multiples(width_in, width_out)
        for tile in range(thread, tiles, threads):  # taking turns evens out dense and sparse regions
            start, stop = tile * len(out) // tiles, (tile + 1) * len(out) // tiles
            for row in range(start, stop):
                for channel in range(width_out):
                    out[row, channel] = bias[channel]
            for k in range(offsets):
                pairs = _list_pairs(table[k], start, stop, width_in, width_out, inputs, outputs)
                gemm(out, outputs, features, inputs, channels, weight[k], weight_rows, pairs, width_in)


@kernel(parallel=True)
def _correlate_tiles(features: np.ndarray, grad: np.ndarray, table: np.ndarray, threads: int) -> np.ndarray:
    """The (K, C_in, C_out) gradient of the weight. Threads own offsets, so the sums do not depend on their number."""
    width_in, width_out = features.shape[1], grad.shape[1]
    out = np.zeros((len(table), width_in, width_out), np.float32)
    for thread in numba.prange(threads):
        inputs, outputs = np.empty(TILE, np.int64), np.empty(TILE, np.int64)
        channels, weight_rows = multiples(width_in, 1), multiples(width_in, width_out)
        for start in range(0, len(grad), TILE):
            stop = min(start + TILE, len(grad))
            for k in range(thread, len(table), threads):
                pairs = _list_pairs(table[k], start, stop, width_in, width_out, inputs, outputs)
                gemm(out[k], weight_rows, features, channels, inputs, grad, outputs, width_in, pairs)
    return out


@kernel(parallel=True)
def _merge_neighbours(keys: np.ndarray, column_like: tuple[int, ...], _threads: int) -> np.ndarray:
    """Sorted keys stay sorted when shifted, so one linear merge finds all the neighbours in a column along z.

    The kernel's size comes as a tuple's length, which the compiler knows, so that it unrolls the loop along z.
    """
    size, reach = len(column_like), len(column_like) // 2
    table = np.empty((size**3, len(keys)), np.int32)
    for column in numba.prange(size**2):
        step, cursor = (column // size - reach) * STEPS[0] + (column % size - reach) * STEPS[1] - reach, 0
        for row in range(len(keys)):
            lowest = keys[row] + step
            while cursor < len(keys) and keys[cursor] < lowest:
                cursor += 1
            found = cursor
            for dz in range(len(column_like)):
                present = keys[min(found, len(keys) - 1)] == lowest + dz
                table[size * column + dz, row] = found if present else -1
                found += present
    return table
