"""A mesh as a point cloud."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ..budget import reserve
from ..errors import InputError
from .cloud import Cloud
from .normals import area_vectors, unit, vertex_normals

FACE_BYTES, VERTEX_BYTES, SAMPLE_BYTES = 220, 40, 220


def sample_surface(vertices: Cloud, faces: np.ndarray, samples: int) -> Cloud:
    """The vertices, and more points on those (F, 3) faces that are coarser than `samples` even points would be."""
    if not len(faces):
        return vertices
    reserve(FACE_BYTES * len(faces) + VERTEX_BYTES * len(vertices) + SAMPLE_BYTES * samples, "sampling its faces")
    crosses, areas = _crosses(vertices, faces)
    if not 0 < areas.sum() < np.inf:
        return vertices
    if vertices.normals is None:
        vertices = replace(vertices, normals=vertex_normals(vertices.points, faces))

    # A mesh has two faces to a vertex, so each face has half a point already. Fractions carry over to the next face.
    wanted = np.maximum(samples * areas / areas.sum() - 0.5, 0)
    totals = np.cumsum(wanted)
    chosen = np.searchsorted(totals, np.arange(0.5, totals[-1]))  # (S,) faces
    return Cloud.merge([vertices, _points_on(np.random.default_rng(0), vertices, faces[chosen], crosses[chosen])])


def sample_evenly(rng: Generator, vertices: Cloud, faces: np.ndarray, count: int) -> Cloud:
    """Exactly `count` independent points on (F, 3) faces."""
    crosses, areas = _crosses(vertices, faces)
    if not 0 < areas.sum() < np.inf:
        raise InputError("its faces have no area")
    chosen = rng.choice(len(faces), count, p=areas / areas.sum())
    return _points_on(rng, vertices, faces[chosen], crosses[chosen])


def _crosses(vertices: Cloud, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(F, 3) normals that are as long as their faces are large, and those (F,) areas."""
    crosses = area_vectors(vertices.points, faces)
    return crosses, np.linalg.norm(crosses, axis=1)


def _points_on(rng: Generator, vertices: Cloud, faces: np.ndarray, crosses: np.ndarray) -> Cloud:
    """One point on each of (S, 3) faces."""
    weights = rng.dirichlet(np.ones(3), len(faces))  # (S, 3), uniform over a triangle

    def blend(values: np.ndarray) -> np.ndarray:
        return np.einsum("sc,scd->sd", weights, values[faces])

    colours = None if vertices.colours is None else np.rint(blend(vertices.colours)).astype(np.uint8)
    return Cloud(blend(vertices.points), unit(crosses), colours, vertices.up)
