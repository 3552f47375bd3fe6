"""The space that a scan's rays crossed, as a sparse grid of bits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..budget import reserve
from ..compiling import kernel
from ..sparse import keys
from ..sparse.numbering import slot

STEPS, MOST_STEPS = 40, 600  # cells along a typical ray, and along the part of a long one that counts
CELLS = 2.0, 8.0  # the least and the greatest side of a cell, in typical voxels


@dataclass(frozen=True)
class CrossedSpace:
    table: np.ndarray  # a hash table, from the key of a block of 4 x 4 x 4 cells to a bit for each
    cell: float  # in voxels

    @classmethod
    def of(cls, rays: Tensor, typical: int) -> Self:
        """For (R, 2, 3) sensors and the points that they saw. Rays fan out, so longer ones get wider cells."""
        length = float((rays[:, 1] - rays[:, 0]).norm(dim=1).median())
        cell = float(np.clip(length / STEPS, *np.multiply(CELLS, typical)))
        segments, size = (rays / cell).numpy(), 1 << 16
        while not _carve(table := np.full((size, 2), -1), segments):
            reserve(16 * (size := 4 * size), "tracing the rays")
        return cls(table, cell)

    def contains(self, xyz: Tensor) -> Tensor:
        """(M,) whether a ray passed through the cell of each of (M, 3) places."""
        return torch.from_numpy(_contains(self.table, (xyz / self.cell).clamp(-keys.VOID, keys.VOID).numpy()))


@kernel()
def _carve(table: np.ndarray, rays: np.ndarray) -> bool:
    """Each from its point back to its sensor. False if the table is too small."""
    blocks, last, place = 0, -1, 0
    for ray in range(len(rays)):
        x, y, z = rays[ray, 1, 0], rays[ray, 1, 1], rays[ray, 1, 2]
        dx, dy, dz = rays[ray, 0, 0] - x, rays[ray, 0, 1] - y, rays[ray, 0, 2] - z
        steps = np.ceil(np.sqrt(dx * dx + dy * dy + dz * dz))
        for step in range(1, int(min(steps, MOST_STEPS)) + 1):
            key, bit = _address(x + dx * step / steps, y + dy * step / steps, z + dz * step / steps)
            if key != last:
                last, place = key, slot(table, key)
                if table[place, 0] != key:
                    table[place, 0], table[place, 1], blocks = key, 0, blocks + 1
                    if 2 * blocks > len(table):
                        return False
            table[place, 1] |= bit
    return True


@kernel()
def _contains(table: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    found = np.empty(len(xyz), np.bool_)
    for row in range(len(xyz)):
        key, bit = _address(xyz[row, 0], xyz[row, 1], xyz[row, 2])
        place = slot(table, key)
        found[row] = table[place, 0] == key and table[place, 1] & bit != 0
    return found


@kernel()
def _address(x: float, y: float, z: float) -> tuple[int, int]:
    """The key of a place's block, and the bit of its cell."""
    i, j, k = int(np.floor(x)) + keys.BIAS, int(np.floor(y)) + keys.BIAS, int(np.floor(z)) + keys.BIAS
    return (i >> 2 << 2 * keys.BITS) + (j >> 2 << keys.BITS) + (k >> 2), 1 << 16 * (i & 3) + 4 * (j & 3) + (k & 3)
