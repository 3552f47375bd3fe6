"""What a model is shown of a unit-cube scene. Every kind of model gets the same input and the same kind of labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial import KDTree

from ...geometry import cell_keys
from ...io import Cloud, upright
from ...models import Batch, Crop, DenseBatch, prepare
from ...models.model import Input
from ...models.unit_cube import ROOM_METRES
from ...sparse import Points
from ..examples import as_tensor, random_pose
from .scenes import HALF, CubeScene

ROOM_POINTS, OBJECT_POINTS, NOISE = 10_000, 3000, 0.005  # the paper's inputs
LEAST_KEPT = 0.7  # of a partial cloud's extent along one axis
NEAR_CELLS = 96  # across the cube: a query is near the surface if a neighbouring cell holds some of it
FAR_IN_TRIAL = 4000
SURFACE_POINTS = 20_000  # that tell the sparse model where its band should lie


@dataclass(frozen=True)
class Trial:
    """A held-out scene with few queries, weighted to stand for all of them."""

    inputs: np.ndarray
    queries: np.ndarray  # (M, 3)
    occupied: np.ndarray  # (M,)
    weights: np.ndarray  # (M,)


def observe(rng: Generator, scene: CubeScene, kind: Input, points: int, noise: float = NOISE) -> Cloud:
    """Noisy points drawn from the surface, or from a part of it, with their true normals."""
    rows = np.arange(len(scene.surface))
    if kind == "partial":
        along = scene.surface.points[:, rng.integers(3)]
        rows = rows[along <= along.min() + rng.uniform(LEAST_KEPT, 1) * np.ptp(along)]
    drawn = scene.surface[rng.choice(rows, points)]
    return Cloud(drawn.points + rng.normal(0, noise, (points, 3)), drawn.normals)


def model_input(scene: CubeScene, seen: Cloud, model: Any) -> np.ndarray:
    """For a model's config."""
    return seen.points * frame_scale(model) if scene.voxels is None or input_kind(model) != "voxels" else scene.voxels


def input_kind(model: Any) -> Input:
    return getattr(model, "input", "points")


def frame_scale(model: Any) -> float:
    return ROOM_METRES if getattr(model, "frame", None) == "metres" else 1


def mirrored(rng: Generator, scene: CubeScene) -> CubeScene:
    """One of the eight upright symmetries of a room."""
    turn = (np.eye(3)[:: rng.choice([-1, 1])] * [rng.choice([-1, 1]), 1, rng.choice([-1, 1])]).astype(np.float32)
    assert scene.surface.normals is not None
    surface = Cloud(scene.surface.points @ turn, scene.surface.normals @ turn)
    return CubeScene(surface, scene.queries @ turn, scene.occupied)


def trial(scene: CubeScene, seen: Cloud, model: Any) -> Trial:
    is_near = _is_near(scene)
    near, far = np.flatnonzero(is_near)[: 10 * FAR_IN_TRIAL], np.flatnonzero(~is_near)[:FAR_IN_TRIAL]
    rows = np.concatenate([near, far])
    weights = np.where(is_near[rows], is_near.sum() / max(len(near), 1), (~is_near).sum() / max(len(far), 1))
    return Trial(model_input(scene, seen, model), scene.queries[rows], scene.occupied[rows], weights)


def dense_example(rng: Generator, scene: CubeScene, seen: Cloud, model: Any, queries: int, near: float) -> DenseBatch:
    """The whole scene or, for a model of sliding windows, the queries of one crop."""
    scale, centre, allowed = frame_scale(model), np.zeros(3), np.ones(len(scene.queries), bool)
    if model.trains_on_crops:
        half = model.crop * model.voxel_size / scale / 2
        anywhere = rng.uniform(seen.points.min(0), seen.points.max(0))
        centre = seen.points[0] + rng.uniform(-half, half, 3) if rng.random() < near else anywhere
        gaps = np.abs(scene.queries - centre).max(1)
        allowed = gaps <= max(half, gaps.min())
    rows = _choose_queries(rng, _is_near(scene), allowed, queries, near)
    columns = model_input(scene, seen, model), scene.queries[rows] * scale, scene.occupied[rows], centre * scale
    return DenseBatch(*(as_tensor(column)[None] for column in columns))


def sparse_example(
    rng: Generator, scene: CubeScene, seen: Cloud, model: Any, queries: int, near: float, crop_voxels: int
) -> Batch:
    """An upright cylinder of the scene. A model that takes any frame gets it in any pose, at the size it would pick."""
    if held := not model.takes_any_scan:
        size, origin, turn = model.grid.voxel_size, model.grid.origin.numpy(), np.eye(3)
    else:
        size, origin = prepare(seen.points, finer=0).grid.voxel_size * rng.uniform(0.8, 1.25), rng.uniform(-1, 1, 3)
        turn = upright("y").T @ random_pose(rng)

    def reach(xyz: np.ndarray) -> np.ndarray:
        return np.hypot(xyz[:, 0] - seen.points[0, 0], xyz[:, 2] - seen.points[0, 2])

    def placed(xyz: np.ndarray) -> Points:
        return Points.of(as_tensor((xyz - origin) @ turn / size))

    _, first = np.unique(cell_keys(seen.points / size), return_index=True)
    radius = np.sort(reach(seen.points[first]))[crop_voxels] + 2 * size if crop_voxels < len(first) else np.inf
    is_near = _is_near(scene)
    rows = _choose_queries(rng, is_near, (reach(scene.queries) < radius - size) | ~is_near, queries, near)
    surface, spots = _spread_over(scene.surface.points, SURFACE_POINTS), scene.queries[rows]
    surface = surface[reach(surface) < radius]
    on_surface = np.zeros(len(rows)) if held else KDTree(surface).query(spots, distance_upper_bound=size)[0] < size
    focus, nowhere = seen.points[reach(seen.points) < radius], np.empty((0, 3))
    crop = Crop(
        points=placed(focus),
        directions=torch.zeros(len(focus), 3),
        surface=placed(surface),
        queries=placed(spots),
        facing=torch.zeros(len(spots), 3),
        labels=as_tensor(np.stack([scene.occupied[rows], on_surface], axis=1)),
        probes=placed(nowhere),
        probe_normals=as_tensor(nowhere),
        exact=torch.zeros(0),
    )
    return Batch(
        placed(seen.points), as_tensor(np.asarray(seen.normals) @ turn), torch.ones(1), torch.zeros(1, 3), (crop,)
    )


def _spread_over(rows: np.ndarray, most: int) -> np.ndarray:
    """Not the first ones: a published room lists its samples object by object, and its floor last."""
    return rows[np.linspace(0, len(rows), min(most, len(rows)), endpoint=False, dtype=int)]


def _is_near(scene: CubeScene) -> np.ndarray:
    """(Q,) whether each query is in a solid or near its surface."""

    def cells(xyz: np.ndarray) -> np.ndarray:
        x, y, z = ((xyz + HALF) * (NEAR_CELLS / 2 / HALF)).clip(0, NEAR_CELLS - 1).astype(np.int32).T
        return (x * NEAR_CELLS + y) * NEAR_CELLS + z

    marked = np.zeros(NEAR_CELLS**3, bool)
    marked[cells(scene.surface.points)] = True
    for step in (1, NEAR_CELLS, NEAR_CELLS**2):
        marked = marked | np.roll(marked, step) | np.roll(marked, -step)
    return marked[cells(scene.queries)] | scene.occupied


def _choose_queries(rng: Generator, is_near: np.ndarray, allowed: np.ndarray, count: int, near: float) -> np.ndarray:
    """(count,) rows: a share from those near the surface, and the rest from anywhere, as the paper draws all."""
    close = rng.permutation(np.flatnonzero(is_near & allowed))
    close = np.resize(close, int(near * count) if len(close) else 0)
    return np.concatenate([close, rng.choice(np.flatnonzero(allowed), count - len(close))])
