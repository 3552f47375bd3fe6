"""From any place to the nearest point of a mesh, and its normal there."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ..meshing import Surface
from .nearest import TriangleTree
from .sides import Pseudonormals


@dataclass(frozen=True)
class Projector:
    surface: Surface
    tree: TriangleTree
    normals: Pseudonormals

    @classmethod
    def of(cls, surface: Surface) -> Self:
        """On the CPU, for a surface with some faces."""
        surface = Surface(surface.vertices.detach().cpu(), surface.faces.cpu(), surface.seen.detach().cpu())
        return cls(surface, TriangleTree.of(surface.vertices.numpy(), surface.faces.numpy()), Pseudonormals.of(surface))

    def project(self, xyz: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For (M, 3) places, the (M, 3) nearest points, their (M, 3) normals, and (M,) whether the mesh ends there."""
        rows, weights = map(torch.from_numpy, self.tree.nearest(xyz.numpy()))
        a, b, c = (self.surface.vertices[self.surface.faces[rows]] * weights[:, :, None]).unbind(1)
        return a + b + c, *self.normals.at(rows, weights)
