"""A voxel is one int64 that packs (batch, x, y, z), so sorting keys sorts voxels and adding to a key moves it."""

from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..compiling import kernel
from .numbering import Numbering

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


def cells(xyz: Tensor, side: float = 1, batch: Tensor | int = 0) -> Tensor:
    """The (N,) keys of the cubes with that side which hold (N, 3) places within `REACH` of them."""
    if not xyz.is_cpu:
        return pack((xyz / side).floor().long(), batch)
    places = xyz.detach().contiguous().numpy()
    return torch.from_numpy(_cells(places, places.dtype.type(side))).add_((batch << 3 * BITS) + BIAS * DIAGONAL)


@kernel()
def _cells(xyz: np.ndarray, side: float) -> np.ndarray:
    keys = np.zeros(len(xyz), np.int64)
    for row in range(len(xyz)):
        for axis in range(3):
            keys[row] += int(np.floor(xyz[row, axis] / side)) * STEPS[axis]
    return keys


def unpack(keys: Tensor) -> tuple[Tensor, Tensor]:
    """(N,) keys to (N, 3) coordinates and (N,) batch indices."""
    fields = torch.stack([keys >> 2 * BITS, keys >> BITS, keys], dim=-1)
    return (fields & (2 * BIAS - 1)) - BIAS, keys >> 3 * BITS


def halved(keys: Tensor) -> Tensor:
    """The keys of the coordinates divided by two, rounded down."""
    return (keys & ~PLACE) + ((keys & (PLACE - DIAGONAL)) >> 1) + BIAS // 2 * DIAGONAL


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
    numbering = Numbering(len(keys) // 16)
    numbers = numbering.add(keys)
    values = distinct(numbering.keys)
    rows = torch.empty_like(values).scatter_(0, numbering.find(values), torch.arange(len(values), device="cpu"))
    return values, rows.take(numbers)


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
