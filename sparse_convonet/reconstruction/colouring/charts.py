"""Cutting a mesh into charts, which libigl lays flat by least squares conformal maps (Lévy et al. 2002)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...compiling import kernel
from ...geometry import unit
from ...io.normals import area_vectors, vertex_normals

REACH = 600  # texels from a chart's first face, so that even a tunnel packs into a square


@dataclass(frozen=True)
class Charts:
    """Faces on a plane, in texels. Each chart has coordinates of its own."""

    labels: np.ndarray  # (F,) each face's chart
    corners: np.ndarray  # (F, 3, 2)

    @classmethod
    def cut(cls, vertices: np.ndarray, faces: np.ndarray, cosine: float) -> Self:
        """Charts whose normals stay within that cosine of their mean. Every face must have an area."""
        import igl

        areas = np.linalg.norm(area_vectors(vertices, faces), axis=1)
        normals = unit(vertex_normals(vertices, faces)[faces].mean(axis=1) / 2 + unit(area_vectors(vertices, faces)))
        edges = np.unique(faces * len(vertices) + faces[:, [1, 2, 0]], return_inverse=True)[1]
        neighbours, centres = igl.triangle_triangle_adjacency(faces)[0], vertices[faces].mean(axis=1)
        labels = _grow(np.argsort(-areas), neighbours, edges, centres, normals, areas, cosine)
        corners = _flatten(vertices, faces, labels)
        scales = np.sqrt(np.bincount(labels, areas) / np.bincount(labels, abs(_signed_areas(corners))))
        return cls(labels, corners * scales[labels, None, None])

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.labels[rows], self.corners[rows])

    def shrinkage(self, triangles: np.ndarray) -> np.ndarray:
        """The (F,) share of its area that each of (F, 3, 3) triangles has here, negative if it is turned over."""
        areas = np.linalg.norm(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1)
        return 2 * _signed_areas(self.corners) / areas


@kernel()
def _grow(
    seeds: np.ndarray,
    neighbours: np.ndarray,  # (F, 3) across each edge, or -1
    edges: np.ndarray,  # (F, 3) a number for each directed edge
    centres: np.ndarray,
    normals: np.ndarray,
    areas: np.ndarray,
    cosine: float,
) -> np.ndarray:
    """(F,) labels, by region growing. No chart has a directed edge twice, so each is an oriented manifold."""
    labels, holders, queue, chart = np.full(len(seeds), -1), np.full(edges.size, -1), np.empty_like(seeds), -1
    for seed in seeds:
        if labels[seed] >= 0:
            continue
        chart, position, end, total = chart + 1, 0, 1, areas[seed] * normals[seed]
        labels[seed], holders[edges[seed]], queue[0] = chart, chart, seed
        while position < end:
            for face in neighbours[queue[position]]:
                if (
                    face >= 0
                    and labels[face] < 0
                    and (normals[face] * total).sum() > cosine * np.sqrt((total * total).sum())
                    and np.abs(centres[face] - centres[seed]).max() < REACH
                    and (holders[edges[face]] != chart).all()
                ):
                    labels[face], holders[edges[face]], queue[end], end = chart, chart, face, end + 1
                    total += areas[face] * normals[face]
            position += 1
    return labels


def _flatten(vertices: np.ndarray, faces: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(F, 3, 2) corners. All charts are solved at once, each pinned at two vertices that lie far apart."""
    import igl

    keys, corners = np.unique(labels[:, None] * len(vertices) + faces, return_inverse=True)
    charts, points = keys // len(vertices), vertices[keys % len(vertices)]
    lasts = np.bincount(charts).cumsum() - 1

    def farthest(origins: np.ndarray) -> np.ndarray:
        return np.lexsort([np.linalg.norm(points - points[origins[charts]], axis=1), charts])[lasts]

    pins = np.concatenate([first := farthest(lasts), farthest(first)])
    return igl.lscm(points, corners, pins, np.eye(2).repeat(len(lasts), axis=0))[0][corners]


def _signed_areas(corners: np.ndarray) -> np.ndarray:
    return np.linalg.det(corners[:, 1:] - corners[:, :1]) / 2
