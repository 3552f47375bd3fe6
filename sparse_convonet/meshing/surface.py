"""A triangle mesh on its way from the field to the user."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..sparse import components, sum_by


@dataclass(frozen=True)
class Surface:
    vertices: Tensor  # (V, 3) in voxel units
    faces: Tensor  # (F, 3), anticlockwise from the air
    seen: Tensor  # (V,) logits

    def select(self, keep: Tensor) -> "Surface":
        """The faces in an (F,) mask, and the vertices that they use."""
        faces = self.faces[keep]
        used = torch.zeros_like(self.seen, dtype=torch.bool).index_fill_(0, faces.flatten(), True)
        return Surface(self.vertices[used], (used.cumsum(0) - 1)[faces], self.seen[used])

    def area_vectors(self) -> Tensor:
        """(F, 3) normals as long as their triangles are large."""
        a, b, c = (self.vertices.index_select(0, corner) for corner in self.faces.T)
        return torch.linalg.cross(b - a, c - a) / 2

    def vertex_normals(self) -> Tensor:
        vectors, normals = self.area_vectors(), torch.zeros_like(self.vertices)
        for corner in self.faces.T:
            normals += sum_by(corner, vectors, len(normals))
        return normalize(normals)

    def sum_over_piece(self, values: Tensor) -> Tensor:
        """For each face, the sum of the (F, ...) values over the connected piece that it belongs to."""
        links = torch.stack([self.faces[:, :2].flatten(), self.faces[:, 1:].flatten()])
        pieces = components(links, len(self.vertices))[self.faces[:, 0]]
        return sum_by(pieces, values, len(self.vertices))[pieces]

    def piece_areas(self) -> Tensor:
        return self.sum_over_piece(self.area_vectors().norm(dim=1))
