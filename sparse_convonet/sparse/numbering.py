"""A growing hash table, in host memory, that numbers keys in the order in which they first come."""

import numba
import numpy as np
import torch
from torch import Tensor

from ..compiling import kernel


class Numbering:
    def __init__(self, expected: int = 1) -> None:
        self.table = np.full((2 << expected.bit_length(), 2), -1)  # keys and their numbers, at most half full
        self._keys, self._count = np.empty(len(self.table) // 2, np.int64), 0

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> Tensor:
        """(len(self),) by their numbers."""
        return torch.from_numpy(self._keys[: self._count])

    def add(self, keys: Tensor) -> Tensor:
        """The numbers of keys of any shape. Those that are new get the next ones."""
        wanted, numbers, done = keys.numpy().ravel(), np.empty(keys.numel(), np.int64), 0
        while done < len(wanted):
            if self._count == len(self._keys):
                self._grow(2 * self._count - 1)
            done, self._count = _number(self.table, self._keys, self._count, wanted, numbers, done)
        return torch.from_numpy(numbers).view(keys.shape)

    def new(self, keys: Tensor) -> Tensor:
        """Add keys, and return those that were not there yet, once each."""
        count = self._count
        self.add(keys)
        return self.keys[count:]

    def find(self, keys: Tensor) -> Tensor:
        """The numbers of keys of any shape, or -1."""
        return torch.from_numpy(_find(self.table, keys.numpy().ravel())).view(keys.shape)

    def _grow(self, expected: int) -> None:
        keys = self.keys
        Numbering.__init__(self, expected)
        self.add(keys)


@numba.njit(forceinline=True)
def slot(table: np.ndarray, key: int) -> int:
    """Where `key` is or would go in a (2**k, 2) hash table of keys and values. A free slot holds -1."""
    mask = len(table) - 1
    place = (key ^ key >> 27) * 0x2545F4914F6CDD1D >> 36 & mask
    while table[place, 0] != key and table[place, 0] != -1:
        place = (place + 1) & mask
    return place


@kernel()
def _number(
    table: np.ndarray, keys: np.ndarray, count: int, wanted: np.ndarray, numbers: np.ndarray, done: int
) -> tuple[int, int]:
    """Go on until all are done or the table is full."""
    while done < len(wanted) and count < len(keys):
        place = slot(table, wanted[done])
        if table[place, 0] < 0:
            table[place, 0], table[place, 1], keys[count] = wanted[done], count, wanted[done]
            count += 1
        numbers[done] = table[place, 1]
        done += 1
    return done, count


@kernel()
def _find(table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    numbers = np.empty(len(wanted), np.int64)
    for index in range(len(wanted)):
        numbers[index] = table[slot(table, wanted[index]), 1]
    return numbers
