"""The paper's frame: a padded unit cube, meshed on one lattice whatever the model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, NoReturn

import numpy as np
import pydantic
import torch
from torch import Tensor

from ..errors import InputError
from ..io import ScanLike, to_cloud
from ..meshing import Finish, Surface, closed_surface, untangled
from ..sparse import Grid
from .field import Field
from .gradients import asking, warn_unreached
from .model import Input, ModelConfig

LATTICE = 128  # cells along a side of the mesher's lattice, as in the paper
REACH, LEAST_SPAN = 0.75, 0.05  # a cloud that reaches farther or spans less was not made for the cube
ROOM_METRES = 4.0  # the side of a unit-cube room, for a model that works in metres
STEEPNESS = 8.0  # logits a voxel, with which a solid ends at the bounds
SURELY_SEEN = 10.0  # a logit: these models vouch for all of their surface


class CubeConfig(ModelConfig):
    takes_any_scan: ClassVar[bool] = False

    frame: Literal["room", "object"] = "room"
    input: Input = "points"
    padding: float = pydantic.Field(default=0.1, ge=0, le=1)
    threshold: float = pydantic.Field(default=0.2, gt=0, lt=1)  # the probability at which the surface lies


@dataclass(frozen=True, kw_only=True)
class BoundedField(Field):
    """The field of the paper's models. Their one surface is closed, and lies anywhere in a box."""

    bounds: Tensor  # (2, 3) in voxel units
    level: float = 0  # the logit at which the surface lies

    def solidity(self, xyz: Tensor) -> Tensor:
        occupied, seen = super().solidity(xyz).T
        within = STEEPNESS * (xyz - self.bounds[0]).minimum(self.bounds[1] - xyz).amin(1)
        return torch.stack([(occupied - self.level).minimum(within), seen], dim=1)

    def surface(self, finish: Finish) -> Surface:
        return untangled(closed_surface(self.solidity, self.points, self.bounds))

    def confidence(self, surface: Surface) -> NoReturn:
        raise InputError("the paper's models do not say what was seen, so they give no confidence")

    def on_grid(self, grid: Grid, up: np.ndarray) -> Field:
        """The same solid in other coordinates, with its surface at even odds."""
        return BoundedField(grid.to(self.points.device), self.points, self.solidity, up=up, bounds=self.bounds)


def finite_points(points: ScanLike) -> Tensor:
    """(N, 3) float32 on the CPU, without NaN rows."""
    unreached = asking(points)
    with torch.no_grad():
        xyz = torch.tensor(to_cloud(points).points)
    xyz = unreached.pop("points", xyz).cpu()
    warn_unreached(unreached, "this model reads only the points")
    xyz = xyz[xyz.isfinite().all(1)].float()
    if not len(xyz):
        raise InputError("there are no finite points")
    return xyz


def points_in_cube(points: ScanLike) -> Tensor:
    """(N, 3) points as they are, if they can be meant for the unit cube."""
    xyz = finite_points(points)
    if (xyz.abs().amax(1) > REACH).float().mean() > 0.01 or (xyz.amax(0) - xyz.amin(0)).max() < LEAST_SPAN:
        raise InputError(
            f"this model takes points that fill a Y-up unit cube around the origin, and these span {xyz.min():.3g} "
            f"to {xyz.max():.3g}: `reconstruct` moves a scan there"
        )
    return xyz


def cube_field(config: CubeConfig, points: Tensor, logits: Callable[[Tensor], Tensor]) -> BoundedField:
    side = 1 + config.padding
    bounds = points.new_tensor([[-side / 2] * 3, [side / 2] * 3])
    return bounded_field(bounds, side / LATTICE, config.threshold, points, logits)


def bounded_field(
    bounds: Tensor, cell: float, threshold: float, points: Tensor, logits: Callable[[Tensor], Tensor]
) -> BoundedField:
    """The field of a function from (M, 3) places to (M,) logits, meant for a (2, 3) box in the same units."""

    def decode(xyz: Tensor) -> Tensor:
        occupied = logits((xyz.double() * cell).float()) if len(xyz) else xyz[:, 0]
        return torch.stack([occupied, torch.full_like(occupied, SURELY_SEEN)], dim=1)

    grid = Grid(torch.zeros(3, dtype=torch.float64), cell).to(points.device)
    level = math.log(threshold / (1 - threshold))
    return BoundedField(grid, points.detach() / cell, decode, bounds=bounds / cell, level=level)
