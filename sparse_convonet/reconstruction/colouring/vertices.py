"""Vertex colours. Each point counts towards the one vertex that it belongs to, however large the faces are."""

from collections.abc import Iterator

import numpy as np
from trimesh import Trimesh
from trimesh.visual import ColorVisuals

from ...budget import reserve
from ...geometry import unit
from ...io import Cloud
from ...io.normals import area_vectors
from ...preprocess import by_parts, directions
from ...preprocess.directions import Directions
from ...tiling.partition import boxes, inside
from .diffusion import diffuse
from .search import MeshIndex

BOX = 200_000  # vertices that are coloured at a time
MARGIN = 16  # long edges, that a box sees of its surroundings
REACH = 3  # of a vertex's edges: a point that lies farther off is a stray
CROWD, KEPT = 10, 0.3  # a scan with more points to a vertex is thinned where it is dense, to about that share
PRIMES, SLOTS = np.array([1_000_003, 15_485_863, 179_424_673]), 1 << 21  # of a hash table of cubes
PART, SAMPLE = 1 << 15, 5000
VERTEX_BYTES, FACE_BYTES, PART_BYTES = 140, 70, 300
SIMPLE_FACE_BYTES = 200
SCATTER = np.array([0.7548776662, 0.5698402910])  # its multiples spread evenly over a square (Roberts's R2)


def coloured(mesh: Trimesh, full: Trimesh, cloud: Cloud) -> Trimesh:
    """`mesh` with vertex colours. It is the `full` mesh of the cloud, or a simplified one."""
    vertices, faces = in_metres(full, cloud), np.asarray(full.faces)
    colours = measured_colours(vertices, faces, cloud)
    if mesh is not full:
        colours = _area_means(in_metres(mesh, cloud), np.asarray(mesh.faces), MeshIndex(vertices, faces), colours)
    mesh.visual = ColorVisuals(mesh, vertex_colors=colours)
    return mesh


def in_metres(mesh: Trimesh, cloud: Cloud) -> np.ndarray:
    """Its (V, 3) vertices with one unit on all axes."""
    if cloud.units is None:
        return np.asarray(mesh.vertices)
    reserve(mesh.vertices.nbytes, "colouring the mesh")
    return np.asarray(mesh.vertices) * cloud.units


def measured_colours(vertices: np.ndarray, faces: np.ndarray, cloud: Cloud, least_edge: float = 0) -> np.ndarray:
    """(V, 3) uint8 for a mesh that lies on the cloud's points. If it was subdivided, its edges were `least_edge`."""
    assert cloud.colours is not None
    reserve(9 * len(vertices) + 3 * len(faces) + len(cloud), "colouring the mesh")
    edges = np.linalg.norm(np.diff(vertices[faces[:: len(faces) // SAMPLE + 1, :2]], axis=1), axis=2)
    margin = MARGIN * np.quantile(edges, 0.95) * np.array([[-1], [1]])
    to_air = _given_directions(cloud) or (lambda rows: np.zeros((len(rows), 3)))
    colours, average = np.zeros((len(vertices), 3), np.uint8), cloud.colours.mean(axis=0)
    for box in boxes(vertices, BOX):
        used, index = _part_of(vertices, faces, box + margin)
        rows = np.flatnonzero(inside(cloud.points, (box + margin) / _units(cloud)))
        if len(rows) > max(CROWD * len(used), PART):
            rows = _thinned(cloud, rows, index.edge, max(1.5 * CROWD, KEPT * len(rows) / len(used)))
        *sums, masses = _gather(index, cloud, rows, to_air, least_edge)
        means = np.divide(sums, masses.clip(1e-300)).T.astype(np.float32, order="C")
        own = inside(index.vertices, box)
        colours[used[own]] = np.rint(diffuse(means, masses.astype(np.float32), index, average)[own])
        del index, sums, masses, means
    return colours


def _part_of(vertices: np.ndarray, faces: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, MeshIndex]:
    """The faces that reach into a box, and the rows of their vertices."""
    near = inside(vertices, box)
    touching = near[faces[:, 0]] | near[faces[:, 1]] | near[faces[:, 2]]
    reserve(FACE_BYTES * int(np.count_nonzero(touching)), "colouring the mesh")
    near[around := faces[touching]] = True
    used = np.flatnonzero(near)
    return used, MeshIndex(vertices[used], np.searchsorted(used, around))


def _thinned(cloud: Cloud, rows: np.ndarray, side: float, most: float) -> np.ndarray:
    """Up to about `most` of those points in each cube of that side. Their places choose them, and not their order."""
    reserve(32 * len(rows) + 8 * SLOTS, "colouring the mesh")
    scale = _units(cloud) / side
    slots = by_parts(lambda part: np.floor(cloud.points[part] * scale).astype(int) @ PRIMES % SLOTS, rows)
    lots = by_parts(lambda part: cloud.points[part] @ (scale * np.sqrt(PRIMES)) % 1, rows)
    return rows[lots * np.bincount(slots)[slots] < most]


def _gather(index: MeshIndex, cloud: Cloud, rows: np.ndarray, to_air: Directions, least_edge: float) -> np.ndarray:
    """(4, V): each vertex's weighted sum of its points' colours, and the sum of their weights."""
    assert cloud.colours is not None
    reserve(VERTEX_BYTES * len(index.vertices) + PART_BYTES * min(len(rows), PART), "colouring the mesh")
    sums, few = np.zeros((4, len(index.vertices))), rows[:: len(rows) // SAMPLE + 1]
    sign = -1 if _is_inside_out(index, cloud.points[few] * _units(cloud), unit(to_air(few))) else 1
    for part in _parts(rows):
        points = cloud.points[part] * _units(cloud)
        owners, facing = index.nearest(points, sign * unit(to_air(part)))
        offsets = (points - index.vertices[owners]) / (REACH * index.sizes[owners, None].clip(least_edge + 1e-30))
        weights = facing * (1 - np.einsum("ij,ij->i", offsets, offsets)).clip(0) ** 2
        for total, values in zip(sums, (*cloud.colours[part].T, 1), strict=True):
            np.add.at(total, owners, weights * values)
    return sums


def _units(cloud: Cloud) -> np.ndarray:
    return np.ones(3) if cloud.units is None else cloud.units


def _given_directions(cloud: Cloud) -> Directions | None:
    rows = np.random.default_rng(0).choice(len(cloud), min(len(cloud), directions.SAMPLE), replace=False)
    rows = rows[np.isfinite(cloud.points[rows]).all(axis=1)]
    return directions.given_directions(cloud.points, rows, cloud.normals, cloud.sensors)


def _is_inside_out(index: MeshIndex, points: np.ndarray, to_air: np.ndarray) -> bool:
    facing = np.sign((to_air * index.normals[index.tree.query(points)[1]]).sum(axis=1))
    return facing.sum() < -0.5 * abs(facing).sum()


def _area_means(vertices: np.ndarray, faces: np.ndarray, full: MeshIndex, colours: np.ndarray) -> np.ndarray:
    """(V, 3) uint8: the full mesh's mean colour over each vertex's third of its faces."""
    reserve(SIMPLE_FACE_BYTES * len(faces) + 3 * len(full.vertices) + 2 * PART_BYTES * PART, "colouring the mesh")
    normals = area_vectors(vertices, faces)
    areas = np.linalg.norm(normals, axis=1).clip(1e-300)
    counts = (areas / areas.sum() * len(full.vertices) / 3).astype(int) + 1  # of samples for each corner
    ends, sums = counts.cumsum(), np.zeros((4, len(vertices)))
    for samples in _parts(np.arange(ends[-1])):
        chosen = np.searchsorted(ends, samples, side="right")
        low, high = np.sort(((ends[chosen] - samples)[:, None] * SCATTER + [0.55, 0.75]) % 1, axis=1).T
        weights = np.column_stack([low, high - low, 1 - high])  # even over a triangle
        weights = np.take_along_axis(weights, (weights.argmax(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
        for corner in range(3):
            corners = np.roll(faces[chosen], -corner, axis=1)
            found = full.interpolate(colours, np.einsum("sc,scd->sd", weights, vertices[corners]), normals[chosen])
            for total, values in zip(sums, (*found.T, 1), strict=True):
                np.add.at(total, corners[:, 0], areas[chosen] / counts[chosen] * values)
    return np.rint(sums[:3] / sums[3].clip(1e-300)).T.astype(np.uint8)


def _parts(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + PART] for start in range(0, len(rows), PART))
