"""The three types that are defined by each other: a set of voxels, features on it, and the engine that computes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from ..errors import InputError
from .grid import Cell, Points, PointsLike, as_points, sides
from .groups import add_rows_, take_rows
from .keys import AROUND, BITS, CORNERS, VOID, distinct, doubled, find, halved, pack, spread, unpack


@dataclass(frozen=True, eq=False)
class Voxels:
    """Voxel (i, j, k) spans (i, j, k) * cell to (i + 1, j + 1, k + 1) * cell. Features have a row for each key."""

    keys: Tensor  # (N,) int64, sorted and distinct
    cell: Cell
    engine: Engine
    _cache: dict[tuple[Any, ...], Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.keys)

    def cached[T](self, build: Callable[..., T], *others: Hashable) -> T:
        """`build(self, *others)`, computed once. Engines keep their kernel maps here."""
        key = (build, *others)
        if key not in self._cache:
            self._cache[key] = build(self, *others)
        return self._cache[key]

    @property
    def coordinates(self) -> Tensor:
        """(N, 3) integers."""
        return unpack(self.keys)[0]

    @property
    def batch(self) -> Tensor:
        """(N,) the scene of each, in rising order."""
        return self.keys >> 3 * BITS

    @property
    def centres(self) -> Points:
        coords, batch = unpack(self.keys)
        return Points((coords + 0.5) * sides(self.cell, coords.device), batch)

    @cached_property
    def parent_keys(self) -> Tensor:
        """(N,) keys of the voxels twice as large that hold these."""
        return halved(self.keys)

    @property
    def child_keys(self) -> Tensor:
        """(N, 8) keys of the voxels half as large inside these."""
        return spread(doubled(self.keys), CORNERS).T.contiguous()

    def find(self, keys: Tensor) -> Tensor:
        """The row of each key, or -1."""
        return find(self.keys, keys)

    def rows_of(self, points: Points) -> Tensor:
        """The row of the voxel that holds each point, or -1."""
        return self.find(pack(points.in_cells(self.cell).detach().clamp_(-VOID, VOID).floor_().long(), points.batch))

    def parents(self) -> Voxels:
        """The same object each time, so that layers side by side share their output's voxels and maps."""
        return self.cached(_parents)

    def children(self, keep: Tensor) -> Voxels:
        """Grow and prune in one step: the children that an (N, 8) mask keeps."""
        return self.with_keys(self.child_keys[keep], 0.5)

    def dilated(self) -> Voxels:
        return self.with_keys(spread(self.keys, AROUND))

    def with_keys(self, keys: Tensor, scale: float = 1) -> Voxels:
        """Voxels so many times as large as these, from keys of any shape and order."""
        return Voxels(distinct(keys), tuple(side * scale for side in self.cell), self.engine)


def _parents(voxels: Voxels) -> Voxels:
    return voxels.with_keys(voxels.parent_keys, 2)


@dataclass(frozen=True)
class SparseTensor:
    voxels: Voxels
    features: Tensor  # (len(voxels), C)

    def __post_init__(self) -> None:
        if self.features.ndim != 2 or len(self.features) != len(self.voxels):
            raise InputError(f"features must have shape ({len(self.voxels)}, C), not {tuple(self.features.shape)}")

    def with_features(self, features: Tensor) -> SparseTensor:
        return SparseTensor(self.voxels, features)

    def on(self, voxels: Voxels) -> SparseTensor:
        """The same volume on other voxels of the same size: missing ones are pruned, new ones are zero."""
        if voxels is self.voxels:
            return self
        if voxels.cell != self.voxels.cell:
            raise InputError(f"voxels of {self.voxels.cell} and of {voxels.cell} cannot be combined")
        return SparseTensor(voxels, self.features.new_zeros(len(voxels), self.features.shape[1])).add_(self)

    def add_(self, other: SparseTensor) -> SparseTensor:
        """Add in place the features of those voxels of another volume that this one has, going by their keys."""
        if other.features.shape[1] != self.features.shape[1]:
            raise InputError(f"{other.features.shape[1]} channels cannot be added to {self.features.shape[1]}")
        add_rows_(self.features, self.voxels.find(other.voxels.keys), other.features)
        return self

    def __add__(self, other: SparseTensor) -> SparseTensor:
        """On the voxels that either has."""
        union = self.voxels
        if other.voxels is not union:
            union = union.with_keys(torch.cat([union.keys, other.voxels.keys]))
        return SparseTensor(union, self.on(union).features + other.on(union).features)

    def pruned(self, keep: Tensor) -> SparseTensor:
        """The voxels that an (N,) mask keeps."""
        if keep.dtype != torch.bool or keep.shape != self.voxels.keys.shape:
            raise InputError(f"the mask must be {len(self.voxels)} booleans, not {keep.dtype} of {tuple(keep.shape)}")
        voxels, rows = self.voxels, keep.nonzero()[:, 0]
        return SparseTensor(Voxels(voxels.keys[rows], voxels.cell, voxels.engine), take_rows(self.features, rows))

    def at(self, points: PointsLike) -> Tensor:
        """(M, C) features of the voxel that holds each point, or zeros."""
        rows = self.voxels.rows_of(as_points(points))
        return nn.functional.pad(self.features, (0, 0, 1, 0)).index_select(0, rows + 1)

    def interpolate(self, points: PointsLike) -> Tensor:
        """(M, C) trilinear samples. Features sit at voxel centres; absent ones are zero."""
        return self.voxels.engine.interpolate([self], as_points(points))


class Engine(Protocol):
    """A module with these four functions, all differentiable."""

    def activate(self, features: Tensor) -> Tensor:
        """Each row of (N, C) features normalised to mean 0 and variance 1, then a leaky ReLU."""

    def convolve(self, x: SparseTensor, weight: Tensor, bias: Tensor, target: Voxels) -> Tensor:
        """The (len(target), C_out) convolution of `x` with a (size**3, C_in, C_out) weight.

        Onto voxels as large, its size is 1, 3 or 5. Onto voxels twice as large, it has stride 2 and size 2 or 3; onto
        voxels half as large, it is the transpose of that.
        """

    def interpolate(self, volumes: Sequence[SparseTensor], points: Points) -> Tensor:
        """The (M, C) sum of the volumes' trilinear samples. If the points ask for a gradient, it has one in turn."""

    def decode(self, volumes: Sequence[SparseTensor], points: Points, layers: Sequence[nn.Linear]) -> Tensor:
        """Those samples through linear layers, with a leaky ReLU between each and the next."""
