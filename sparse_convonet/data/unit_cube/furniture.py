"""Furniture for unit-cube scenes: built in, or from the user's meshes."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from trimesh.sample import sample_surface

from ...io import Cloud, Up, upright
from ..containment import inside_any
from ..scenes.furniture import random_piece
from ..scenes.meshes import mesh_paths, read_faces
from ..scenes.solids import Scene, bounds
from ..sensors.scan import cells

THINNEST = 0.02  # of a built-in piece's length
VIEWS, CELL = 30, 1 / 30  # the views that find a built-in piece's surface, and the cells that even out their hits
SKIN = 1e-3  # of a mesh's length: how far from a face its two sides are probed


@dataclass(frozen=True)
class Piece:
    surface: Cloud  # even samples of the outside, in random order
    area: float
    contains: Callable[[np.ndarray], np.ndarray]  # (N, 3) to (N,)

    @property
    def box(self) -> np.ndarray:
        columns = np.ascontiguousarray(self.surface.points.T)
        return np.stack([columns.min(1), columns.max(1)])

    def moved(self, turn: np.ndarray, scale: float, shift: np.ndarray) -> "Piece":
        """By a (3, 3) rotation of row vectors, a scale and a (3,) shift, in that order."""
        assert self.surface.normals is not None
        surface = Cloud(self.surface.points @ turn * scale + shift, self.surface.normals @ turn)
        return Piece(surface, self.area * scale**2, lambda points: self.contains((points - shift) @ turn.T / scale))

    def hollowed(self, rng: Generator, wall: float) -> "Piece":
        """Without what lies deeper than `wall`, like a cabinet of boards. The cavity's faces are sampled too."""
        assert self.surface.normals is not None
        tree = KDTree(self.surface.points, balanced_tree=False)

        def is_deep(points: np.ndarray) -> np.ndarray:
            return np.isinf(tree.query(points, distance_upper_bound=0.99 * wall)[0])

        inner = Cloud(self.surface.points - wall * self.surface.normals, -self.surface.normals)
        inner = inner[is_deep(inner.points)]
        both = Cloud.merge([self.surface, inner[self.contains(inner.points)]])
        area = self.area * len(both) / len(self.surface)
        return Piece(both[rng.permutation(len(both))], area, lambda points: self.contains(points) & ~is_deep(points))

    def normalised(self, up: Up) -> "Piece":
        """Y-up and centred, with a longest side of one."""
        turn, (low, high) = upright(up, "y").T, self.box
        scale = 1 / (high - low).max()
        return self.moved(turn, scale, -scale * (low + high) @ turn / 2)


class Furniture:
    """Random pieces, each with about `samples` points."""

    def __init__(self, folder: Path | None, up: Up, samples: int) -> None:
        self.up, self.samples = up, samples
        self.paths = mesh_paths(folder) if folder else []
        self._read = lru_cache(256)(self._from_mesh)

    def only(self, paths: list[Path]) -> "Furniture":
        """Some of its meshes. None is read again."""
        part = copy(self)
        part.paths = paths
        return part

    def pick(self, rng: Generator) -> Piece:
        return self._read(self.paths[rng.integers(len(self.paths))]) if self.paths else self._built_in(rng)

    def _built_in(self, rng: Generator) -> Piece:
        shape = random_piece(rng)
        low, high = bounds(shape)
        length = (high - low).max()
        scene, views = Scene([shape]).thickened(THINNEST * length), []
        for direction in rng.normal(size=(VIEWS, 3)):
            eye = (low + high) / 2 + 3 * length * direction / np.linalg.norm(direction)
            rays = rng.uniform(low - 0.1 * length, high + 0.1 * length, (5 * self.samples // VIEWS, 3)) - eye
            rays /= np.linalg.norm(rays, axis=1, keepdims=True)
            depths, normals = scene.cast(eye, rays)
            hit = np.isfinite(depths)
            views.append(np.hstack([eye + depths[hit, None] * rays[hit], normals[hit]]))
        points, normals = np.hsplit(np.concatenate(views), 2)
        if len(points) < self.samples // 10:  # too spindly to be hit
            return self._built_in(rng)
        facing = np.abs(normals).argmax(1) + 3 * (normals.max(1) < -normals.min(1))
        _, patches, counts = np.unique(6 * cells(points, CELL * length) + facing, False, True, True)
        chosen = (rng.exponential(size=len(points)) * counts[patches]).argsort()[: len(points) // 2]
        surface, area = Cloud(points, normals)[rng.permutation(chosen)], len(counts) * (CELL * length) ** 2
        return Piece(surface, 0.8 * area, lambda at: scene.occupancy(at) > 0.5).normalised("z")

    def _from_mesh(self, path: Path) -> Piece:
        mesh = read_faces(path)
        triangles = np.array(mesh.triangles)
        points, faces = sample_surface(mesh, self.samples, seed=0)[:2]
        normals = mesh.face_normals[faces]
        step = SKIN * np.ptp(points, axis=0).max() * normals
        ahead, behind = inside_any(triangles, np.concatenate([points + step, points - step])).reshape(2, -1)
        outer = ~(ahead & behind)
        surface = Cloud(np.asarray(points), np.where(ahead[:, None], -normals, normals))[outer]
        return Piece(surface, mesh.area * outer.mean(), lambda at: inside_any(triangles, at)).normalised(self.up)
