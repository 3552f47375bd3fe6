"""Which side of a mesh a place lies on, by the pseudonormal at its nearest point (Bærentzen and Aanæs 2005)."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..budget import reserve
from ..meshing import Surface
from ..sparse import add_rows_, dot, keys

FACE_BYTES = 200
ON = 1e-6  # a barycentric weight below this puts a point on the opposite edge


@dataclass(frozen=True)
class Pseudonormals:
    faces: Tensor  # (F, 3)
    of_faces: Tensor  # (F, 3)
    of_vertices: Tensor  # (V, 3) the sum of those around, weighted by their angles
    neighbours: Tensor  # (F, 3) the face across the edge that is opposite each corner, or -1
    on_rim: Tensor  # (V,)

    @classmethod
    def of(cls, surface: Surface) -> Self:
        reserve(FACE_BYTES * len(surface.faces), "measuring distances")
        faces, corners, count = surface.faces, surface.at_corners(surface.vertices), len(surface.vertices)
        of_faces, of_vertices = normalize(surface.area_vectors()), torch.zeros_like(surface.vertices)
        for k in range(3):
            cosines = dot(normalize(corners[k - 1] - corners[k]), normalize(corners[k - 2] - corners[k]))
            add_rows_(of_vertices, faces[:, k], cosines.clamp(-1, 1).acos()[:, None] * of_faces)
        starts, ends = faces.roll(-1, 1).flatten(), faces.roll(1, 1).flatten()
        edges, order = (starts * count + ends).sort()
        twins = keys.find(edges, ends * count + starts)
        on_rim = torch.zeros(count, dtype=torch.bool).index_fill_(0, starts[twins < 0], True)
        return cls(faces, of_faces, of_vertices, (order[twins] // 3).where(twins >= 0, -1).view(-1, 3).int(), on_rim)

    def at(self, rows: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """(M, 3) unit normals at (M, 3) barycentric weights in (M,) faces, and (M,) whether the mesh ends there."""
        (least, opposite), (most, corner) = weights.min(1), weights.max(1)
        across, vertex = self.neighbours[rows, opposite].long(), self.faces[rows, corner]
        on_edge, on_vertex = least < ON, most > 1 - ON
        normals = self.of_faces[rows] + self.of_faces[across] * (on_edge & (across >= 0))[:, None]
        normals = self.of_vertices[vertex].where(on_vertex[:, None], normals)
        return normalize(normals), self.on_rim[vertex].where(on_vertex, on_edge & (across < 0))
