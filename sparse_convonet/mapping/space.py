"""The space around a scanned surface. Everything here is on the CPU, and in voxel units."""

from dataclasses import dataclass
from math import sqrt
from typing import Self

import torch
from torch import Tensor

from ..meshing import Surface
from ..sparse import dot
from .carving import CrossedSpace
from .projection import Projector
from .states import FREE, OCCUPIED, UNKNOWN

PART = 1 << 17  # places at a time
STRAYS, SAMPLE = 0.005, 100_000  # the share of so many vertices that may lie beyond each side of the scan's box
BAND = 4.0  # typical voxels to either side of a surface, in which the model is believed even beyond that box
DEEPEST = 16.0  # and beyond which a solid is a guess, even within it
SURE, CLOSE = -2.0, 2.0  # the logit below which the model is sure of air; typical voxels, within which it need not be
SQUARELY = 0.8  # the least cosine to the normal at which a place still lies before a surface's rim, not beside it


@dataclass(frozen=True)
class Places:
    """What is known of M places."""

    logits: Tensor  # (M,) the model's
    offsets: Tensor  # (M, 3) from the nearest point of the surface
    distances: Tensor  # (M,) positive in the air
    states: Tensor  # (M,) int8


@dataclass(frozen=True)
class Space:
    """The model is believed near the surface and within the scan's box, and the rest is unknown.

    Air is free if the nearest surface faces it and the model is sure of it. If the scan tells its rays, then air away
    from the surface is free just where they crossed it.
    """

    mesh: Projector
    crossed: CrossedSpace | None
    box: Tensor  # (2, 3)
    typical: int

    @classmethod
    def of(cls, surface: Surface, rays: Tensor | None, typical: int) -> Self:
        """For a surface with some faces, and (R, 2, 3) rays from sensors to points."""
        mesh, crossed = Projector.of(surface), None if rays is None else CrossedSpace.of(rays, typical)
        some = mesh.surface.vertices[:: len(surface.vertices) // SAMPLE + 1]
        return cls(mesh, crossed, some.quantile(torch.tensor([STRAYS, 1 - STRAYS]), 0), typical)

    def locate(self, xyz: Tensor, logits: Tensor) -> Places:
        """For (M, 3) places, where the model has (M,) logits of being solid. Distances are differentiable in them."""
        return Places(
            logits, *map(torch.cat, zip(*map(self._locate, xyz.split(PART), logits.split(PART)), strict=True))
        )

    def _locate(self, xyz: Tensor, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fixed = xyz.detach()
        feet, normals, at_rim = self.mesh.project(fixed)
        offsets = xyz - feet
        lengths, heights = offsets.norm(dim=1), dot(offsets, normals)
        behind, beside = heights <= 0, at_rim & (heights.abs() < SQUARELY * lengths)
        within = ((fixed >= self.box[0]) & (fixed <= self.box[1])).all(1)
        near, shallow = lengths < BAND * self.typical, lengths < DEEPEST * self.typical
        # Within a voxel the mesh, which was flattened, knows better than the model.
        solid = (behind & ~beside).where(lengths < self.typical, (logits > 0) & (near | within & shallow))

        sure = (logits < SURE) | (lengths < CLOSE * self.typical)
        free = ~(behind | beside | solid) & sure & (near if self.crossed else near | within)
        if self.crossed:
            clear = lengths > sqrt(3) * self.crossed.cell  # or else the ray may have passed on the other side
            free |= self.crossed.contains(fixed) & (clear | ~(behind | solid))
        states = torch.where(free, FREE, torch.where(solid, OCCUPIED, UNKNOWN)).to(torch.int8)
        return offsets, lengths.where(free | ~(behind | solid), -lengths), states
