"""What every model makes of a scan."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import InputError
from ..io import up_vector
from ..mapping import Places, Space
from ..meshing import Finish, Surface, untangled
from ..preprocess.directions import Sides
from ..sparse import Grid, Octree

CHUNK, LARGE_CHUNK = 1 << 15, 1 << 19  # queries at a time: few stay in cache; many suit a GPU or a fused kernel
FAR = 1e12  # voxels: float32 still holds its square


@dataclass(frozen=True)
class Field:
    """A continuous occupancy field.

    Its logits are: occupied; seen by the scanner; and a vector whose product with a surface's normal adds to the
    second, since the back of a thin part lies where its front was seen. A field may leave that vector out.
    """

    grid: Grid
    points: Tensor  # (N, 3) in voxel units: the scan, near which the surface lies
    decode: Callable[[Tensor], Tensor]  # (M, 3) in voxel units to (M, 5) logits
    octree: Octree = field(default_factory=Octree)  # how finely it is resolved in each place
    typical: int = 1  # the voxel that suits most of the scan, in the grid's, which are the finest
    trim: float = 2.6  # the seen logit above which surface is kept
    chunk: int = CHUNK  # on a CPU
    rays: Tensor | None = None  # (R, 2, 3) in voxel units, on the CPU: sensors, and points that they saw
    up: np.ndarray = field(default_factory=lambda: up_vector("y"))  # (3,) a unit vector in the scan's coordinates
    sides: Sides = "guessed"  # whether the scan gave the side of the air

    @property
    def typical_size(self) -> float:
        """That voxel in the scan's units."""
        return self.typical * self.grid.voxel_size

    def logits(self, xyz: Tensor, with_graph: bool = False) -> Tensor:
        """`decode` for any number of queries. Meshing wants no graph, so they or the caller must ask for one."""
        with torch.set_grad_enabled(torch.is_grad_enabled() and (with_graph or xyz.requires_grad)):
            return torch.cat([self.decode(chunk) for chunk in xyz.split(self.chunk if xyz.is_cpu else LARGE_CHUNK)])

    def solidity(self, xyz: Tensor) -> Tensor:
        """(M, 2) the first two logits, of which the first is zero on the surface."""
        return self.logits(xyz)[:, :2]

    def to_voxels(self, places: Tensor) -> Tensor:
        """(M, 3) in the scan's coordinates, on any device."""
        return self.grid.to_voxels(places.to(self.points.device))

    def surface(self, finish: Finish) -> Surface:
        """On the CPU."""
        return untangled(finish(self))

    def confidence(self, surface: Surface) -> np.ndarray:
        """(V,) the probability that the scanner saw each vertex."""
        return surface.seen.sigmoid().cpu().numpy()

    @cached_property
    def open_surface(self) -> Surface:
        """The default mesh, in voxel units."""
        return self.surface(Finish())

    @cached_property
    def space(self) -> Space:
        if not len(self.open_surface.faces):
            raise InputError(f"found no surface at a voxel size of {self.grid.voxel_size:.3g}")
        return Space.of(self.open_surface, self.rays, self.typical)

    def locate(self, xyz: Tensor) -> Places:
        """On the CPU, for (M, 3) places in voxel units."""
        xyz = xyz.nan_to_num(FAR).clamp(-FAR, FAR)
        with torch.no_grad():
            logits = self.solidity(xyz.detach())[:, 0].cpu()
        return self.space.locate(xyz.cpu(), logits)

    @overload
    def occupancy(self, queries: Tensor) -> Tensor: ...
    @overload
    def occupancy(self, queries: ArrayLike) -> np.ndarray: ...
    def occupancy(self, queries: Tensor | ArrayLike) -> Tensor | np.ndarray:
        """(...) probabilities at (..., 3) places in the scan's coordinates: a tensor for a tensor, else an array."""
        return self._at(queries, lambda xyz: self.logits(xyz, with_graph=True)[:, 0].sigmoid())

    def distance(self, queries: Tensor | ArrayLike) -> Any:
        """Likewise, signed distances to the mesh, in the scan's units and positive in the air."""
        return self._at(queries, lambda xyz: self.locate(xyz).distances * self.grid.voxel_size)

    def state(self, queries: Tensor | ArrayLike) -> Any:
        """Likewise, as int8: 0 where it is free, 100 where it is occupied, and -1 where nobody knows."""
        return self._at(queries, lambda xyz: self.locate(xyz).states)

    def _at(self, queries: Tensor | ArrayLike, answer: Callable[[Tensor], Tensor]) -> Any:
        if not isinstance(queries, Tensor):
            with torch.no_grad():
                return self._at(torch.from_numpy(np.array(queries, float, order="C")), answer).numpy()
        if queries.shape[-1:] != (3,):
            raise InputError(f"queries must have shape (M, 3), not {tuple(queries.shape)}")
        if queries.isnan().any():
            raise InputError("queries must be numbers, and some are NaN")
        return answer(self.to_voxels(queries.reshape(-1, 3))).reshape(queries.shape[:-1]).to(queries.device)
