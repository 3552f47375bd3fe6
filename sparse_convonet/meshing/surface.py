"""A triangle mesh on its way from the field to the user."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..sparse import add_rows_, components, sum_by
from .lattice import where

PART = 1 << 18  # faces that are looked through at a time, where the mesh may be too large to copy


@dataclass(frozen=True)
class Origins:
    """Where in the lattice a surface came from."""

    edges: Tensor  # (V,) the name of each vertex's edge, by which tiles are welded
    sizes: Tensor  # (V,) of the smaller leaf at that edge
    cells: Tensor  # (F,)


@dataclass(frozen=True)
class Surface:
    vertices: Tensor  # (V, 3) in voxel units
    faces: Tensor  # (F, 3), anticlockwise from the air
    seen: Tensor  # (V,) logits
    origins: Origins | None = None
    homes: Tensor | None = None  # (V, 3) where no faces would intersect. The hub of a filling has none, and holds NaN

    def select(self, keep: Tensor) -> "Surface":
        """The faces in an (F,) mask, and the vertices that they use."""
        kept = where(keep)
        corners = self.faces.index_select(0, kept).flatten()
        used = torch.zeros_like(self.seen, dtype=torch.bool).scatter_(0, corners, True)
        faces, rows = (used.cumsum(0) - 1).index_select(0, corners).view(-1, 3), where(used)
        origins = self.origins and Origins(self.origins.edges[rows], self.origins.sizes[rows], self.origins.cells[kept])
        homes = None if self.homes is None else self.homes.index_select(0, rows)
        return Surface(self.vertices.index_select(0, rows), faces, self.seen.index_select(0, rows), origins, homes)

    def extended(self, more: "Surface") -> "Surface":
        """With faces that number their own vertices after these."""
        vertices, faces = torch.cat([self.vertices, more.vertices]), torch.cat([self.faces, more.faces])
        homes = None if self.homes is None else torch.cat([self.homes, torch.full_like(more.vertices, torch.nan)])
        return Surface(vertices, faces, torch.cat([self.seen, more.seen]), homes=homes)

    def at_corners(self, values: Tensor) -> Tensor:
        """(3, F, ...) of (V, ...) values."""
        return values.index_select(0, self.faces.flatten()).unflatten(0, (-1, 3)).transpose(0, 1)

    def corners_in(self, mask: Tensor) -> Tensor:
        """(F,) how many of each face's corners a (V,) mask holds."""
        a, b, c = self.at_corners(mask.byte())
        return a + b + c

    def area_vectors(self) -> Tensor:
        """(F, 3) normals as long as their triangles are large."""
        a, b, c = self.at_corners(self.vertices)
        return torch.linalg.cross(b - a, c - a) / 2

    def vertex_normals(self) -> Tensor:
        vectors, normals = self.area_vectors(), torch.zeros_like(self.vertices)
        for corner in self.faces.T:
            add_rows_(normals, corner, vectors)
        return normalize(normals)

    def sum_over_piece(self, values: Tensor) -> Tensor:
        """For each face, the sum of the (F, ...) values over the connected piece that it belongs to."""
        pieces = components(self.faces, len(self.vertices))[self.faces[:, 0]]
        return sum_by(pieces, values, len(self.vertices))[pieces]
