"""A voxel is one int64 that packs (batch, x, y, z), so sorting keys sorts voxels and adding to a key moves it."""

from functools import cache
from itertools import product

import numba
import numpy as np
import torch
from torch import Tensor

from ..compiling import kernel

BITS = 18  # for each axis; the batch index has the remaining nine
BIAS = 1 << (BITS - 1)
REACH = BIAS - 1024  # the largest coordinate of a point, leaving room for sets to grow
VOID = BIAS - 2  # no voxel lies this far out, so farther queries are clamped to it
MAX_BATCH = 1 << (63 - 3 * BITS)
STEPS = (1 << 2 * BITS, 1 << BITS, 1)  # what a step along x, y or z adds to a key
DIAGONAL = sum(STEPS)  # and one along all three
PLACE = (1 << 3 * BITS) - 1  # the bits of the three coordinates


@cache
def offsets(size: int) -> Tensor:
    """The (size**3, 3) offsets of a kernel, in the order of conv3d's weights. An even one starts at zero."""
    return torch.tensor(list(product(range(size), repeat=3)), device="cpu") - (size - 1) // 2


CORNERS, AROUND = offsets(2), offsets(3)
FACING = torch.cat([-torch.eye(3), torch.eye(3)]).long()  # (6, 3)


def shift(offsets: Tensor) -> Tensor:
    """(..., 3) integer offsets to the (...) amounts that they add to a key."""
    return offsets[..., 0] * STEPS[0] + offsets[..., 1] * STEPS[1] + offsets[..., 2]


def pack(coords: Tensor, batch: Tensor | int = 0) -> Tensor:
    """(..., 3) integer coordinates within `REACH`, and their batch indices, to (...) keys."""
    return shift(coords) + ((batch << 3 * BITS) + BIAS * DIAGONAL)


def unpack(keys: Tensor) -> tuple[Tensor, Tensor]:
    """(N,) keys to (N, 3) coordinates and (N,) batch indices."""
    fields = torch.stack([keys >> 2 * BITS, keys >> BITS, keys], dim=-1)
    return (fields & (2 * BIAS - 1)) - BIAS, keys >> 3 * BITS


def halved(keys: Tensor, times: int = 1) -> Tensor:
    """The keys of the coordinates divided by two so many times, rounded down."""
    kept = PLACE - ((1 << times) - 1) * DIAGONAL
    return (keys & ~PLACE) + ((keys & kept) >> times) + (BIAS - (BIAS >> times)) * DIAGONAL


def doubled(keys: Tensor) -> Tensor:
    """The keys of twice the coordinates."""
    return keys + ((keys & PLACE) - BIAS * DIAGONAL)


def spread(keys: Tensor, offsets: Tensor) -> Tensor:
    """The (K, N) keys at each of (K, 3) offsets from (N,) keys."""
    return keys + shift(offsets).to(keys.device, non_blocking=True)[:, None]


def distinct(keys: Tensor) -> Tensor:
    """The sorted (N,) distinct values among keys of any shape."""
    keys = keys.flatten()
    ordered = torch.from_numpy(np.sort(keys.numpy())) if keys.is_cpu else keys.sort().values  # numpy's sort is SIMD
    return ordered.unique_consecutive()


def grouped(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The sorted distinct values among (N,) keys, and the (N,) row of each key among them."""
    if not keys.is_cpu:
        return keys.unique(return_inverse=True)
    values = distinct(keys)
    return values, torch.from_numpy(_look_up(values.numpy(), keys.contiguous().numpy()))


@kernel()
def _look_up(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`find` for keys that are all present and in no order, through a hash table."""
    size = 2
    while size < 2 * len(keys):
        size *= 2
    table, rows = np.full((size, 2), -1), np.empty(len(wanted), np.int64)
    for row in range(len(keys)):
        free = slot(table, keys[row])
        table[free, 0], table[free, 1] = keys[row], row
    for index in range(len(wanted)):
        rows[index] = table[slot(table, wanted[index]), 1]
    return rows


@numba.njit(forceinline=True)
def slot(table: np.ndarray, key: int) -> int:
    """Where `key` is or would go in a (2**k, 2) hash table of keys and values. A free slot holds -1."""
    mask = len(table) - 1
    place = (key ^ key >> 27) * 0x2545F4914F6CDD1D >> 36 & mask
    while table[place, 0] != key and table[place, 0] != -1:
        place = (place + 1) & mask
    return place


def find(keys: Tensor, wanted: Tensor) -> Tensor:
    """The row of each wanted key among the sorted (N,) `keys`, or -1."""
    if not len(keys):
        return torch.full_like(wanted, -1)
    if keys.is_cpu:
        return torch.from_numpy(_find(keys.contiguous().numpy(), wanted.numpy().ravel())).view(wanted.shape)
    rows = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    return rows.masked_fill_(keys[rows] != wanted, -1)


@kernel()
def _find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Wanted keys mostly come in sorted runs, so each search first tries the few rows after the last one's."""
    rows, row, last = np.empty(len(wanted), np.int64), 0, len(keys) - 1
    for index in range(len(wanted)):
        key, span = wanted[index], min(8, last - row) + 1
        if key > keys[row + span - 1] or (index and key < wanted[index - 1]):
            row, span = 0, len(keys)
        while span > 1:
            half = span >> 1
            row, span = row + half * (keys[row + half - 1] < key), span - half
        rows[index] = row if keys[row] == key else -1
    return rows


def adjacent(keys: Tensor) -> Tensor:
    """(2, L) rows of all pairs among sorted (N,) keys that touch, both ways round, and each with itself."""
    around = find(keys, spread(keys, AROUND))
    offsets, rows = torch.nonzero(around >= 0, as_tuple=True)
    return torch.stack([rows, around[offsets, rows]])
