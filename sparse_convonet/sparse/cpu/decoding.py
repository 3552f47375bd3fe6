"""Queries in one kernel: a tile of them reads every volume and passes every layer while it is in cache."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import intrinsic
from torch import Tensor, nn

from ...compiling import kernel
from .. import reference
from ..autograd import tracked
from ..grid import Points
from ..interpolation import check_volumes
from ..jit import launch
from ..tensor import SparseTensor
from .gemm import as_array, gemm, multiples, widened
from .interpolation import RUN, bricks, interpolate, transfer

TILE = 96
BLOCK, BUCKETS = 16, 1 << 14  # queries are taken block by block, of this many voxels, since they read the same rows


def decode(volumes: Sequence[SparseTensor], points: Points, layers: Sequence[nn.Linear]) -> Tensor:
    parameters = (parameter for layer in layers for parameter in (layer.weight, layer.bias))
    if tracked(points.xyz, *(volume.features for volume in volumes), *parameters):
        return reference.perceptron(interpolate(volumes, points), layers)
    check_volumes(volumes, layers[0].in_features)
    arrays = [(widened(volume.features, RUN), *volume.voxels.cached(bricks)) for volume in volumes]
    # A kernel is compiled anew, and slowly, for each length of a tuple. So the volumes go by their addresses.
    sources = np.array([[(array.ctypes.data, len(array)) for array in volume] for volume in arrays], np.int64)
    weights = tuple(widened(layer.weight.T) for layer in layers)
    biases = tuple(np.tile(widened(layer.bias), TILE) for layer in layers)
    out = np.empty((len(points), layers[-1].out_features), np.float32)
    queries = as_array(points.xyz), points.batch.contiguous().numpy()
    launch(_decode, out, *queries, sources, arrays[0][0].shape[1], weights, biases)
    return torch.from_numpy(out)


@kernel(parallel=True)
def _decode(out, xyz, batch, sources, width, weights, biases, threads):  # type: ignore[no-untyped-def]
    for thread in numba.prange(threads):
        start, stop = thread * len(out) // threads, (thread + 1) * len(out) // threads
        _decode_rows(out, xyz, batch, sources, width, weights, biases, _by_block(xyz, start, stop))


def _to_pointer(_, address):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), generate


_pointer: Any = intrinsic(_to_pointer)


@numba.njit(forceinline=True)
def _add_volume(samples: np.ndarray, places: np.ndarray, scenes: np.ndarray, source: Any) -> None:
    """From the (4, 2) addresses and lengths of its features and its `bricks`."""
    features = numba.carray(_pointer(source[0, 0]), (source[0, 1], samples.shape[1]), np.float32)
    cell = numba.carray(_pointer(source[1, 0]), source[1, 1], np.float32)
    table = numba.carray(_pointer(source[2, 0]), (source[2, 1], 2), np.int64)
    listed = numba.carray(_pointer(source[3, 0]), source[3, 1], np.int32)
    transfer(samples, features, places, scenes, cell, table, listed, np.bool_(False))


@numba.njit
def _by_block(xyz: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The rows from `start` to `stop`, in a counting sort by the lowest bits of their blocks' coordinates."""
    buckets, rows = np.empty(stop - start, np.int64), np.empty(stop - start, np.int64)
    ends = np.zeros(BUCKETS + 1, np.int64)
    for index in range(len(rows)):
        bucket = 0
        for axis in range(3):
            bucket = 32 * bucket + (int(max(min(xyz[start + index, axis], 1e6), -1e6) + 1e6) // BLOCK & 31)
        buckets[index] = bucket = bucket % BUCKETS
        ends[bucket + 1] += 1
    for bucket in range(BUCKETS):
        ends[bucket + 1] += ends[bucket]
    for index in range(len(rows)):
        rows[ends[buckets[index]]] = start + index
        ends[buckets[index]] += 1
    return rows


@numba.njit
def _decode_rows(out, xyz, batch, sources, width, weights, biases, rows):  # type: ignore[no-untyped-def]
    widest = width
    for weight in weights:
        widest = max(widest, weight.shape[1])
    samples, hidden = np.empty((TILE, width), np.float32), np.empty((2, TILE * widest), np.float32)
    places, scenes = np.empty((3, TILE), np.float32), np.empty(TILE, np.int64)
    for first in range(0, len(rows), TILE):
        tile, flat = rows[first : first + TILE], samples.ravel()
        for i in range(len(tile)):
            row = tile[i]
            places[0, i], places[1, i], places[2, i], scenes[i] = xyz[row, 0], xyz[row, 1], xyz[row, 2], batch[row]
        for index in range(len(flat)):
            flat[index] = 0
        for volume in range(len(sources)):
            _add_volume(samples, places, scenes[: len(tile)], sources[volume])
        answers = _perceptron(samples, len(tile), weights, biases, hidden)
        for c in range(out.shape[1]):
            for i in range(len(tile)):
                out[tile[i], c] = answers[i, c]


@numba.njit
def _perceptron(source: np.ndarray, count: int, weights: Any, biases: Any, spare: np.ndarray) -> np.ndarray:
    """Weights are (inputs, padded outputs), and each bias is repeated for a whole tile."""
    slope = np.float32(reference.SLOPE)
    for layer in range(len(weights)):
        flat, weight, bias = spare[layer & 1], weights[layer], biases[layer]
        for index in range(len(bias)):
            flat[index] = bias[index]
        (inputs, outputs), target = weight.shape, flat[: len(bias)].reshape(TILE, weight.shape[1])
        rows, source_rows = multiples(max(count, inputs), outputs), multiples(count, source.shape[1])
        gemm(target, rows, source, source_rows, multiples(inputs, 1), weight, rows, count, inputs)
        for index in range(len(bias) if layer < len(weights) - 1 else 0):
            flat[index] = max(flat[index], slope * flat[index])
        source = target
    return source
