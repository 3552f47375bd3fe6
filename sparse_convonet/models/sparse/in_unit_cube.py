"""The sparse model held to the paper's frame, so that it learns and answers on the same terms as the dense ones."""

from typing import Any, Literal

import pydantic
import torch
from torch import Tensor

from ...io import ScanLike
from ...sparse import Grid, Points
from ..batch import Batch
from ..field import Field
from ..preparation import PreparedScan
from ..unit_cube import CubeConfig, cube_field, points_in_cube
from .config import SparseConfig, Widths
from .network import SparseConvONet
from .volume import Features

CORNER = -0.6  # of its grid, along each axis


class SparseCubeConfig(SparseConfig, CubeConfig):
    kind: str = "sparse_cube"
    input: Literal["points", "partial"] = "points"
    resolution: int = pydantic.Field(default=64, gt=0, le=1024)  # voxels across the unit cube
    plane_pixel: int = pydantic.Field(default=1, gt=0, le=64)  # its voxels are coarse, and the walls thinner than one
    compass: Widths | None = None  # the noise is as thick as most parts, so that their points have no side to find

    @property
    def most_passes(self) -> int:
        return 1

    @property
    def grid(self) -> Grid:
        return Grid(torch.full((3,), CORNER, dtype=torch.float64), 1 / self.resolution)


class SparseInCube(SparseConvONet):
    Config = SparseCubeConfig
    views = ((1, 1, 1),)  # it is trained in one place and at one size

    def forward(self, points: Points, directions: Tensor, guesses: Tensor, *rest: Any) -> Features:
        """It knows where a point lies: the way to the cube's centre stands in for a guessed normal."""
        if not self.compass:
            guesses = -2 * (points.xyz / self.config.resolution + CORNER)
        return super().forward(points, directions, guesses, *rest)

    def encode(self, points: ScanLike) -> Field:  # type: ignore[override]
        xyz, grid = points_in_cube(points), self.config.grid
        field = self.encode_prepared(PreparedScan(grid, grid.to_voxels(xyz), torch.zeros_like(xyz)))
        return cube_field(self.config, xyz.to(self.device), lambda at: field.decode(field.grid.to_voxels(at))[:, 0])

    def losses(self, batch: Batch, guided: bool = False) -> dict[str, Tensor]:
        """Its mesh is closed, so it need not know what was seen."""
        return {name: loss for name, loss in super().losses(batch, guided).items() if name != "seen"}
