"""Trilinear interpolation: a hash table finds the eight corners, which are reused while queries stay in a cell."""

from collections.abc import Sequence

import numba
import numpy as np
import torch
from torch import Tensor

from ..grid import Points
from ..interpolation import Interpolation
from ..keys import BIAS, BITS, STEPS, VOID
from ..voxels import Voxels
from .gemm import as_array, gemm, launch, widened


def _sample(points: Points, sets: list[Voxels], features: Sequence[Tensor]) -> Tensor:
    arrays = [widened(volume) for volume in features]
    samples = np.zeros((len(points), arrays[0].shape[1]), np.float32)
    for voxels, array in zip(sets, arrays, strict=True):
        launch(_transfer, samples, array, *_lookup(points, voxels), False)
    return torch.from_numpy(samples[:, : features[0].shape[1]])


def _splat(points: Points, sets: list[Voxels], grad: Tensor) -> list[Tensor]:
    samples = widened(grad)
    arrays = [np.zeros((len(voxels), samples.shape[1]), np.float32) for voxels in sets]
    for voxels, array in zip(sets, arrays, strict=True):
        launch(_transfer, samples, array, *_lookup(points, voxels), True)
    return [torch.from_numpy(array[:, : grad.shape[1]]) for array in arrays]


interpolate = Interpolation(_sample, _splat)


def _lookup(points: Points, voxels: Voxels) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    batch, cell = points.batch.contiguous().numpy(), np.array(voxels.cell, np.float32)
    return as_array(points.xyz), batch, cell, voxels.cached(_hash_table)


def _hash_table(voxels: Voxels) -> np.ndarray:
    """(slots, 2) keys and their rows, at most half full and probed linearly; -1 marks a free slot."""
    table = np.full((2 << len(voxels).bit_length(), 2), -1)
    _insert(table, voxels.keys.numpy())
    return table


@numba.njit(cache=True)
def _insert(table: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        slot = _slot(table, keys[row])
        table[slot, 0], table[slot, 1] = keys[row], row


@numba.njit(forceinline=True)
def _slot(table: np.ndarray, key: int) -> int:
    """Where `key` is or would go. The hash is linear in z, so that a column shares cache lines."""
    column, mask = key >> BITS, len(table) - 1
    slot = (((column ^ column >> 21) * 0x2545F4914F6CDD1D >> 32) + 3 * key) & mask
    while table[slot, 0] != key and table[slot, 0] != -1:
        slot = (slot + 1) & mask
    return slot


@numba.njit(forceinline=True)
def _split(position: float) -> tuple[int, float]:
    """The biased coordinate of the voxel centre at or below `position`, and the way from it to the next."""
    centred = position - np.float32(0.5)
    centred = min(centred, np.float32(VOID)) if centred > -VOID else np.float32(-VOID)
    low = np.floor(centred)
    return int(low) + BIAS, centred - low


@numba.njit(parallel=True, cache=True, error_model="numpy")
def _transfer(
    samples: np.ndarray,
    features: np.ndarray,
    xyz: np.ndarray,
    batch: np.ndarray,
    cell: np.ndarray,
    table: np.ndarray,
    backwards: bool,
    threads: int,
) -> None:
    """Add the weighted features of each point's corners to its sample or, `backwards`, its sample to the corners."""
    width, one = samples.shape[1], np.float32(1)
    shares = 1 if backwards else threads  # backwards, threads would race for a voxel
    for share in numba.prange(shares):
        weights, corners, rows = np.empty(8, np.float32), np.empty(8, np.int64), np.empty(8, np.int64)
        sample, zero = np.empty(1, np.int64), np.empty(1, np.int64)
        previous, present, zero[0] = -1, 0, 0
        for i in range(share * len(xyz) // shares, (share + 1) * len(xyz) // shares):
            (x, u), (y, v), (z, w) = (
                _split(xyz[i, 0] / cell[0]),
                _split(xyz[i, 1] / cell[1]),
                _split(xyz[i, 2] / cell[2]),
            )
            key = (batch[i] << 3 * BITS) + x * STEPS[0] + y * STEPS[1] + z
            if key != previous:
                previous, present = key, 0
                for c in range(8):
                    row = table[_slot(table, key + (c >> 2) * STEPS[0] + (c >> 1 & 1) * STEPS[1] + (c & 1)), 1]
                    corners[present], rows[present] = c, row * width
                    present += row >= 0
            for c in range(8):
                weights[c] = (u if c & 4 else one - u) * (v if c & 2 else one - v) * (w if c & 1 else one - w)
            sample[0] = i * width
            if backwards:
                gemm(features, rows, weights, corners, zero, samples, sample, present, 1)
            else:
                gemm(samples, sample, weights, zero, corners, features, rows, 1, present)
