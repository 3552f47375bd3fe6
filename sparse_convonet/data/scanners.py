"""Simulated scanners. Rays give occlusion and uneven density; each scanner adds its own kind of error."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from .furniture import log_uniform
from .rooms import Room


@dataclass(frozen=True)
class Scan:
    """(N, 3) float32 each, in random order, so that the first few rows are a thinner scan of the same room."""

    surface: np.ndarray  # where the rays truly hit
    errors: np.ndarray  # what the scanner adds to that
    normals: np.ndarray
    directions: np.ndarray  # to the sensor

    @property
    def points(self) -> np.ndarray:
        return self.surface + self.errors

    def __len__(self) -> int:
        return len(self.surface)

    def __getitem__(self, rows: np.ndarray) -> "Scan":
        return Scan(*(column.take(rows, axis=0) for column in vars(self).values()))


def handheld(rng: Generator, room: Room, rays: int) -> Scan:
    """Many viewpoints fused to an even density, often stopping short of the ceiling."""
    eyes = room.viewpoints[: int(log_uniform(rng, 6, 50))]
    top = rng.uniform(1.7, 2.6) if rng.random() < 0.5 else np.inf
    views = [_view(rng, room, eye, _aimed(rng, room, eye, rays // len(eyes)), 0.01, rng.random()) for eye in eyes]
    scan = _fuse(rng, views)
    _, first = np.unique(cells(scan.surface, np.sqrt(room.size.prod() ** (2 / 3) * 10 / rays)), return_index=True)
    return scan[np.sort(first[scan.surface[first, 2] < top])]


def tripod(rng: Generator, room: Room, rays: int) -> Scan:
    """A laser that sweeps rings from a few stations, blind beneath itself. Stations are slightly misregistered."""
    eyes, views = room.viewpoints[: rng.integers(1, 5)], []
    for eye in eyes:
        rings = int(np.sqrt(rays / len(eyes) / 2 * log_uniform(rng, 0.15, 4)))
        ups = np.linspace(-rng.uniform(0.7, 1.5), np.pi / 2, rings)
        up, around = np.meshgrid(ups, np.linspace(0, 2 * np.pi, rays // len(eyes) // rings))
        sweep = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=-1).reshape(-1, 3)
        pattern = sweep if rng.random() < 0.6 else _aimed(rng, room, eye, len(sweep))
        view = _view(rng, room, eye, pattern, 0.005, rng.random() / 2)
        view.errors[:] += rng.normal(0, 0.001, 3)
        views.append(view)
    return _fuse(rng, views)


def depth_camera(rng: Generator, room: Room, rays: int) -> Scan:
    """One or a few frames, whose error grows with the square of depth and whose disparity may be quantised."""
    frames, views = rng.choice([1, 1, 3, 8]), []
    focus, step = room.size * rng.uniform((0, 0, 0), (1, 1, 0.5)), rng.choice([0, log_uniform(rng, 0.001, 0.004)])
    by_distance = room.viewpoints[np.linalg.norm(room.viewpoints - focus, axis=1).argsort()]
    side = int(np.sqrt(rays / (frames + 2)))
    u, v = np.meshgrid(np.linspace(-0.65, 0.65, side), np.linspace(-0.5, 0.5, side))
    for eye in by_distance[len(by_distance) // 5 :: 6][:frames]:
        ahead, up = focus - eye + rng.normal(0, 0.3, 3), (0, 0, 1)
        camera, _ = Rotation.align_vectors([ahead, up], [(1, 0, 0), up], weights=[np.inf, 1])
        pixels = np.stack([np.ones_like(u), u, v], axis=-1).reshape(-1, 3) @ camera.as_matrix().T
        view = _view(rng, room, eye, _unit(pixels), 0.001, 1)
        offsets = view.surface - eye
        depth = offsets @ camera.as_matrix()[:, :1]
        ripple = np.sin(offsets / depth @ rng.normal(0, 25, (3, 8)) + np.arange(8)).sum(1, keepdims=True) / 2
        disparity = 1 / depth + 0.0005 * ripple + rng.normal(0, 0.0004, depth.shape)
        view.errors[:] += offsets * (1 / (depth * (np.round(disparity / step) * step if step else disparity)) - 1)
        views.append(view[np.flatnonzero(depth < 6)])
    return _fuse(rng, views)


def cells(points: np.ndarray, size: float) -> np.ndarray:
    """An (N,) number for the cell of a grid that each of (N, 3) points lies in."""
    x, y, z = np.floor(points / size + 0.31).astype(np.int64).T  # off the planes that walls lie in
    return (x << 40) + (y << 20) + z


def _aimed(rng: Generator, room: Room, eye: np.ndarray, count: int) -> np.ndarray:
    """Rays in all directions from inside a room, and towards it from outside."""
    if room.contains(eye):
        return _unit(rng.standard_normal((count, 3)))
    return _unit(rng.uniform(-0.1, 1.1, (count, 3)) * room.size - eye)


def _view(rng: Generator, room: Room, eye: np.ndarray, rays: np.ndarray, noise: float, sideways: float) -> Scan:
    """The hits from one viewpoint, with `noise` along each ray and a share of it in any direction."""
    depths, normals = room.scene.cast(eye, rays)
    hits = np.flatnonzero(np.isfinite(depths))
    rays, normals = rays.take(hits, axis=0), normals.take(hits, axis=0)
    draws = noise * rng.standard_normal((len(hits), 4), np.float32)
    errors = np.sqrt(1 - sideways**2) * rays * draws[:, 3:] + sideways * draws[:, :3]
    return Scan(*(column.astype(np.float32) for column in (eye + rays * depths[hits, None], errors, normals, -rays)))


def _fuse(rng: Generator, views: list[Scan]) -> Scan:
    scan = Scan(*map(np.concatenate, zip(*(vars(view).values() for view in views), strict=True)))
    return scan[rng.permutation(len(scan))]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
