"""From the world's coordinates to voxel units, in which everything else works."""

from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

Cell = tuple[float, ...]  # a voxel's three sides, in the units of `Points`


def sides(cell: Cell, device: torch.device) -> Tensor:
    """A cell as a (3,) tensor. A blocking copy would wait for all the work that a GPU has queued."""
    return torch.tensor(cell, dtype=torch.float32).to(device, non_blocking=True)


@dataclass(frozen=True)
class Grid:
    """A voxel size and an origin near the data, so that float32 holds even georeferenced points."""

    origin: Tensor  # (3,) float64
    voxel_size: float
    axes: Tensor = field(default_factory=lambda: torch.eye(3).double())  # (3, 3) a rotation: the grid's axes as columns

    def to_voxels(self, points: Tensor) -> Tensor:
        return ((points.double() - self.origin) @ self.axes / self.voxel_size).float()

    def to_world(self, points: Tensor) -> Tensor:
        return points.double() @ self.axes.T * self.voxel_size + self.origin

    def to(self, device: torch.device) -> Self:
        return type(self)(self.origin.to(device), self.voxel_size, self.axes.to(device))


@dataclass(frozen=True)
class Points:
    """Positions in voxel units from a batch of scenes."""

    xyz: Tensor  # (N, 3) float32
    batch: Tensor  # (N,) int64: the scene of each

    def __post_init__(self) -> None:
        if self.xyz.shape != (*self.batch.shape, 3):
            raise ValueError(f"positions of {self.xyz.shape} do not go with batch indices of {self.batch.shape}")

    @classmethod
    def of(cls, *scenes: Tensor) -> Self:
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
