"""From the world's coordinates to voxel units, in which everything else works."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..compiling import kernel
from ..errors import InputError

Cell = tuple[float, ...]  # a voxel's three sides, in the units of `Points`


def sides(cell: Cell, device: torch.device) -> Tensor:
    """A cell as a (3,) tensor. A blocking copy would wait for all the work that a GPU has queued."""
    return torch.tensor(cell, dtype=torch.float32).to(device, non_blocking=True)


def dot(a: Tensor, b: Tensor) -> Tensor:
    """(N,) products of (N, 3) vectors. On a CPU, torch sums so short an axis several times more slowly."""
    x, y, z = (a * b).T
    return x + y + z


@dataclass(frozen=True)
class Grid:
    """A voxel size and an origin near the data, so that float32 holds even georeferenced points."""

    origin: Tensor  # (3,) float64
    voxel_size: float
    axes: Tensor = field(default_factory=lambda: torch.eye(3).double())  # (3, 3) a rotation: the grid's axes as columns
    units: Tensor = field(default_factory=lambda: torch.ones(3).double())  # (3,) of the world, in those of `voxel_size`

    def to_voxels(self, points: Tensor) -> Tensor:
        matrix = self.units.to(self.axes)[:, None] * self.axes / self.voxel_size
        return _mapped(points, self.origin, matrix, torch.zeros_like(self.origin), torch.float32)

    def to_world(self, points: Tensor) -> Tensor:
        matrix = self.axes.T * self.voxel_size / self.units.to(self.axes)
        return _mapped(points, torch.zeros_like(self.origin), matrix, self.origin, torch.float64)

    def in_units(self, units: np.ndarray | None) -> Self:
        """The same grid, for a world whose axes have these (3,) lengths to a unit, as degrees do."""
        if units is None:
            return self
        lengths = self.origin.new_tensor(units)
        return replace(self, origin=self.origin / lengths, units=lengths)

    def to(self, device: torch.device) -> Self:
        return type(self)(self.origin.to(device), self.voxel_size, self.axes.to(device), self.units.to(device))


def _mapped(points: Tensor, before: Tensor, matrix: Tensor, after: Tensor, dtype: torch.dtype) -> Tensor:
    """(N, 3) points through an affine map in double precision. The kernel needs no memory for the doubles."""
    if not points.is_cpu or points.requires_grad or points.dtype not in (torch.float32, torch.float64):
        return ((points.double() - before) @ matrix + after).to(dtype)
    out = torch.empty(points.shape, dtype=dtype)
    arrays = (t.cpu().contiguous().numpy() for t in (points.reshape(-1, 3), before, matrix, after))
    _map(out.view(-1, 3).numpy(), *arrays)
    return out


@kernel()
def _map(out: np.ndarray, points: np.ndarray, before: np.ndarray, matrix: np.ndarray, after: np.ndarray) -> None:
    for row in range(len(out)):
        x, y, z = points[row, 0] - before[0], points[row, 1] - before[1], points[row, 2] - before[2]
        for axis in range(3):
            out[row, axis] = x * matrix[0, axis] + y * matrix[1, axis] + z * matrix[2, axis] + after[axis]


@dataclass(frozen=True)
class Points:
    """Positions from a batch of scenes, in the units of a `Cell`."""

    xyz: Tensor  # (N, 3) float32
    batch: Tensor  # (N,) int64: the scene of each

    def __post_init__(self) -> None:
        if self.xyz.shape != (*self.batch.shape, 3):
            raise ValueError(f"positions of {self.xyz.shape} do not go with batch indices of {self.batch.shape}")

    @classmethod
    def of(cls, *scenes: Tensor) -> Self:
        if len(scenes) == 1:
            return cls(scenes[0], scenes[0].new_zeros(len(scenes[0]), dtype=torch.int64))
        batch = [torch.full((len(xyz),), index, device=xyz.device) for index, xyz in enumerate(scenes)]
        return cls(torch.cat(scenes), torch.cat(batch))

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(self.xyz[rows], self.batch[rows])

    def in_cells(self, cell: Cell) -> Tensor:
        """(N, 3) positions in units of a voxel's sides."""
        return self.xyz / sides(cell, self.xyz.device)

    def to(self, device: torch.device, non_blocking: bool = False) -> Self:
        return type(self)(*(tensor.to(device, non_blocking=non_blocking) for tensor in (self.xyz, self.batch)))


PointsLike = Points | Tensor | Sequence[Tensor]  # (N, 3) for one scene, or a list of those for a batch


def as_points(points: PointsLike) -> Points:
    """In float32. Arrays will do for tensors, and integers for floats."""
    if isinstance(points, Points):
        return Points(points.xyz.float(), points.batch.long())
    scenes = [torch.as_tensor(xyz).float() for xyz in (points if isinstance(points, Sequence) else [points])]
    if not scenes or any(xyz.ndim != 2 or xyz.shape[1] != 3 for xyz in scenes):
        raise InputError("points must be an (N, 3) tensor, or a list with one for each scene")
    return Points.of(*scenes)
