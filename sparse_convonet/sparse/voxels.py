"""Sets of voxels: topology without features."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from torch import Tensor

from ..errors import InputError
from .engine import Engine
from .grid import Cell, Points, sides
from .keys import AROUND, CORNERS, MAX_BATCH, REACH, distinct, doubled, find, grouped, halved, pack, spread, unpack

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Voxels:
    """Voxel (i, j, k) spans (i, j, k) * cell to (i + 1, j + 1, k + 1) * cell. Features have a row for each key."""

    keys: Tensor  # (N,) int64, sorted and distinct
    cell: Cell
    engine: Engine
    _cache: dict[tuple[Any, ...], Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.keys)

    def cached(self, build: Callable[..., T], *others: "Voxels") -> T:
        """`build(self, *others)`, computed once. Engines keep their kernel maps here."""
        key = (build, *others)
        if key not in self._cache:
            self._cache[key] = build(self, *others)
        return self._cache[key]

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
        return self.find(pack(points.in_cells(self.cell).floor().long(), points.batch))

    def parents(self) -> "Voxels":
        return self._with(self.parent_keys, 2)

    def children(self, keep: Tensor) -> "Voxels":
        """Grow and prune in one step: the children that an (N, 8) mask keeps."""
        return self._with(self.child_keys[keep], 0.5)

    def dilated(self) -> "Voxels":
        return self._with(spread(self.keys, AROUND), 1)

    def _with(self, keys: Tensor, scale: float) -> "Voxels":
        return Voxels(distinct(keys), tuple(side * scale for side in self.cell), self.engine)


def voxelize(points: Points, engine: Engine, cell: Cell = (1, 1, 1)) -> tuple[Voxels, Tensor]:
    """The voxels that hold points, and the (N,) row of each point's voxel."""
    scaled = points.in_cells(cell)
    if len(points) and not scaled.abs().max() <= REACH:
        raise InputError(f"points must be finite and lie within {REACH:,} voxels of the grid's origin")
    if len(points) and points.batch.max() >= MAX_BATCH:
        raise InputError(f"a batch holds at most {MAX_BATCH} scenes")
    keys, rows = grouped(pack(scaled.floor().long(), points.batch))
    return Voxels(keys, cell, engine), rows
