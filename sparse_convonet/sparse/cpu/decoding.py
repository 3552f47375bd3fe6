"""Queries in one kernel: a tile of them reads every volume and passes every layer while it is in cache."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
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
    features = tuple(widened(volume.features, RUN) for volume in volumes)
    indices = tuple(zip(*(volume.voxels.cached(bricks) for volume in volumes), strict=True))
    weights = tuple(widened(layer.weight.T) for layer in layers)
    biases = tuple(np.tile(widened(layer.bias), TILE) for layer in layers)
    out = np.empty((len(points), layers[-1].out_features), np.float32)
    launch(_decode, out, as_array(points.xyz), points.batch.contiguous().numpy(), features, *indices, weights, biases)
    return torch.from_numpy(out)


@kernel(parallel=True)
def _decode(out, xyz, batch, features, cells, tables, listed, weights, biases, threads):  # type: ignore[no-untyped-def]
    for thread in numba.prange(threads):
        start, stop = thread * len(out) // threads, (thread + 1) * len(out) // threads
        _decode_rows(out, xyz, batch, features, cells, tables, listed, weights, biases, _by_block(xyz, start, stop))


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
def _decode_rows(out, xyz, batch, features, cells, tables, listed, weights, biases, rows):  # type: ignore[no-untyped-def]
    widest = features[0].shape[1]
    for weight in weights:
        widest = max(widest, weight.shape[1])
    samples, hidden = np.empty((TILE, features[0].shape[1]), np.float32), np.empty((2, TILE * widest), np.float32)
    places, scenes = np.empty((3, TILE), np.float32), np.empty(TILE, np.int64)
    for first in range(0, len(rows), TILE):
        tile, flat = rows[first : first + TILE], samples.ravel()
        for i in range(len(tile)):
            row = tile[i]
            places[0, i], places[1, i], places[2, i], scenes[i] = xyz[row, 0], xyz[row, 1], xyz[row, 2], batch[row]
        for index in range(len(flat)):
            flat[index] = 0
        for v in range(len(features)):
            transfer(samples, features[v], places, scenes[: len(tile)], cells[v], tables[v], listed[v], np.bool_(False))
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
