"""What every model makes of a scan."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import InputError
from ..io import up_vector
from ..sparse import Grid, Octree, dot
from ..survey.sides import Sides

CHUNK, LARGE_CHUNK = 1 << 15, 1 << 19  # queries at a time: few stay in cache; many suit a GPU or a fused kernel
STEEPNESS = 8.0  # logits a voxel, with which a solid ends at the bounds


def seen_facing(logits: Tensor, normals: Tensor | None = None) -> Tensor:
    """(M,) logits that surface with (M, 3) normals was seen, from a field's (M, 5); without them, at the best one."""
    if logits.shape[1] == 2:
        return logits[:, 1]
    way = logits[:, 2:]
    return logits[:, 1] + (dot(way, way).sqrt() if normals is None else dot(way, normals))


@dataclass(frozen=True)
class Field:
    """A continuous occupancy field.

    Its logits are: occupied; seen by the scanner; and a vector whose product with a surface's normal adds to the
    second, since the back of a thin part lies where its front was seen. A field may leave that vector out.
    """

    grid: Grid
    points: Tensor  # (N, 3) in voxel units: the scan, near which the surface lies
    decode: Callable[[Tensor], Tensor]  # (M, 3) in voxel units to (M, 5) logits
    bounds: Tensor | None = None  # (2, 3) in voxel units: if given, the surface is closed and lies anywhere in them
    level: float = 0  # the logit at which that closed surface lies
    octree: Octree = field(default_factory=Octree)  # how finely it is resolved in each place
    typical: int = 1  # the voxel that suits most of the scan, in the grid's, which are the finest
    chunk: int = CHUNK  # on a CPU
    up: np.ndarray = field(default_factory=lambda: up_vector("y"))  # (3,) a unit vector in the scan's coordinates
    sides: Sides = "guessed"  # whether the scan gave the side of the air

    @property
    def typical_size(self) -> float:
        """That voxel in the scan's units."""
        return self.typical * self.grid.voxel_size

    def logits(self, xyz: Tensor) -> Tensor:
        """`decode` for any number of queries."""
        return torch.cat([self.decode(chunk) for chunk in xyz.split(self.chunk if xyz.is_cpu else LARGE_CHUNK)])

    def solidity(self, xyz: Tensor) -> Tensor:
        """`logits`, shifted to be zero on the surface and negative beyond the bounds."""
        occupied, seen = self.logits(xyz)[:, :2].T
        occupied = occupied - self.level
        if self.bounds is not None:
            occupied = occupied.minimum(STEEPNESS * (xyz - self.bounds[0]).minimum(self.bounds[1] - xyz).amin(1))
        return torch.stack([occupied, seen], dim=1)

    @overload
    def occupancy(self, queries: Tensor) -> Tensor: ...  # type: ignore[overload-overlap]
    @overload
    def occupancy(self, queries: ArrayLike) -> np.ndarray: ...
    def occupancy(self, queries: Tensor | ArrayLike) -> Tensor | np.ndarray:
        """(...) probabilities at (..., 3) places in the scan's coordinates: a tensor for a tensor, else an array."""
        if not isinstance(queries, Tensor):
            return self.occupancy(torch.from_numpy(np.array(queries, float, order="C"))).numpy()
        if queries.shape[-1:] != (3,):
            raise InputError(f"queries must have shape (M, 3), not {tuple(queries.shape)}")
        if queries.isnan().any():
            raise InputError("queries must be numbers, and some are NaN")
        logits = self.logits(self.grid.to_voxels(queries.reshape(-1, 3).to(self.points.device)))
        return logits[:, 0].sigmoid().reshape(queries.shape[:-1]).to(queries.device)
