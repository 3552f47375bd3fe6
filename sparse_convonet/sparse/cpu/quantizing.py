"""Convolutions in 16-bit integers. Their error is about 1e-4 of the largest sum that could arise."""

import numba
import numpy as np

from ...compiling import kernel
from ..jit import launch
from .activation import VECTORISED
from .gemm import empty

LARGEST, LARGEST_SUM = 32_000, 2e9  # a little under what int16 and int32 hold, to leave room for rounding


def quantized(features: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray, float] | None:
    """(N, C) and (K, C, D) floats as (N, C / 2) and (K, C / 2, D) pairs, and what one unit of their product is worth.

    By the Cauchy-Schwarz inequality, no sum exceeds the longest row times a column's lengths at all offsets, so none
    overflows. The two factors share that range. None if either is all zero, or not finite.
    """
    row, column = launch(_longest_row, features), _longest_column(weight)
    if not 1e-20 < row * column < 1e20:
        return None
    # The rounding errors of both then count alike.
    longest = min(np.sqrt(LARGEST_SUM / np.sqrt(len(weight))), LARGEST)
    scales = (
        np.float32(longest / row),
        np.float32(min(LARGEST_SUM / longest, LARGEST * column / _largest(weight)) / column),
    )
    pairs, paired_weight = (empty(a.size // a.shape[-1], a.shape[-1] // 2) for a in (features, weight))
    launch(_round_rows, pairs.view(np.int16), features, scales[0])
    _round_weight(
        paired_weight.view(np.int16).reshape(-1, 2 * weight.shape[2]), weight.reshape(-1, weight.shape[2]), scales[1]
    )
    shape = len(weight), weight.shape[1] // 2, weight.shape[2]
    return pairs.view(np.int32), paired_weight.view(np.int32).reshape(shape), 1 / float(scales[0]) / float(scales[1])


@kernel(parallel=True, fastmath=VECTORISED)
def _longest_row(features: np.ndarray, _threads: int) -> float:
    squares = np.empty(len(features), np.float32)
    for row in numba.prange(len(features)):
        square = np.float32(0)
        for c in range(features.shape[1]):
            square += features[row, c] * features[row, c]
        squares[row] = square if square == square else np.inf
    return np.sqrt(np.float64(squares.max()))


@kernel(fastmath=VECTORISED)
def _longest_column(weight: np.ndarray) -> float:
    lengths, squares = np.zeros(weight.shape[2], np.float32), np.empty(weight.shape[2], np.float32)
    for k in range(len(weight)):
        squares[:] = 0
        for c in range(weight.shape[1]):
            for d in range(weight.shape[2]):
                squares[d] += weight[k, c, d] * weight[k, c, d]
        for d in range(weight.shape[2]):
            lengths[d] += np.sqrt(squares[d])
    return np.float64(lengths.max())


def _largest(weight: np.ndarray) -> float:
    return float(max(weight.max(), -weight.min()))


@kernel(parallel=True)
def _round_rows(out: np.ndarray, features: np.ndarray, scale: float, _threads: int) -> None:
    for row in numba.prange(len(out)):
        for c in range(out.shape[1]):
            out[row, c] = np.int32(np.rint(features[row, c] * scale))


@kernel()
def _round_weight(out: np.ndarray, weight: np.ndarray, scale: float) -> None:
    """Two rows become one, with their values taking turns."""
    for row in range(len(out)):
        for d in range(weight.shape[1]):
            out[row, 2 * d] = np.int32(np.rint(weight[2 * row, d] * scale))
            out[row, 2 * d + 1] = np.int32(np.rint(weight[2 * row + 1, d] * scale))


@kernel(parallel=True)
def dequantize(out: np.ndarray, unit: float, bias: np.ndarray, _threads: int) -> None:
    """(M, D) int32 sums become floats, in place."""
    floats = out.view(np.float32)
    for row in numba.prange(len(out)):
        for d in range(out.shape[1]):
            floats[row, d] = np.float32(out[row, d]) * unit + bias[d]
