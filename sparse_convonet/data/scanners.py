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

    @staticmethod
    def join(scans: list["Scan"]) -> "Scan":
        return Scan(*map(np.concatenate, zip(*(vars(scan).values() for scan in scans), strict=True)))


def handheld(rng: Generator, room: Room, rays: int) -> Scan:
    """Many viewpoints fused to an even density, often stopping short of the ceiling."""
    eyes = room.viewpoints[: int(log_uniform(rng, 6, 60))]
    noise, sideways = room.scale * rng.uniform(0.002, 0.022), rng.random()
    views = [_view(rng, room, eye, _aimed(rng, room, eye, rays // len(eyes)), noise, sideways) for eye in eyes]
    scan = _fuse(rng, views, drift=rng.choice([0, 0, noise / 2]))
    top = rng.uniform(1.7, 2.6) if rng.random() < 0.5 else np.inf
    return _evened(scan[np.flatnonzero(scan.surface[:, 2] < top)], _spacing(room, rays))


def meshed(rng: Generator, room: Room, rays: int) -> Scan:
    """A mesh of everything, undersides too: samples of its faces, or the vertices that a fusion's lattice gave it."""
    eyes, spacing = room.viewpoints[:200], _spacing(room, rays)
    if room.contains(eyes[0]):
        eyes = room.size * (0.02 + 0.96 * rng.beta(0.6, 0.6, (400, 3)))  # many are behind and under things
        eyes = eyes[room.scene.occupancy(eyes, softness=0.005) < 0.02]
    noise = room.scale * rng.choice([0, rng.uniform(0, 0.004), rng.uniform(0.004, 0.014)], p=[0.2, 0.2, 0.6])
    scan = _fuse(rng, [_view(rng, room, eye, _aimed(rng, room, eye, rays // len(eyes)), noise, 1) for eye in eyes])
    if noise < 0.004 * room.scale and rng.random() < 0.5:
        rows, facing = np.arange(len(scan)), np.abs(scan.normals).argmax(1)
        slide = np.round(scan.surface / spacing) * spacing - scan.surface
        slide[rows, facing] -= np.einsum("ij,ij->i", slide, scan.normals) / scan.normals[rows, facing]
        on_surface = np.abs(room.scene.occupancy(scan.surface + slide, spacing / 100) - 0.5) < 0.3
        scan.surface[on_surface] += slide[on_surface]
    return _evened(scan, spacing)


def tripod(rng: Generator, room: Room, rays: int) -> Scan:
    """A laser that sweeps rings, few or many, from a few stations, and is blind beneath itself."""
    eyes, views = room.viewpoints[: rng.integers(1, 5)], []
    noise, in_rings = log_uniform(rng, 0.001, 0.015), rng.random() < 0.65
    for eye in eyes:
        rings = int(np.sqrt(rays / len(eyes) / 2 * log_uniform(rng, 0.05, 6)))
        ups = np.linspace(-rng.uniform(0.7, 1.5), np.pi / 2, rings)
        up, around = np.meshgrid(ups, np.linspace(0, 2 * np.pi, rays // len(eyes) // rings))
        sweep = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=-1).reshape(-1, 3)
        pattern = sweep if in_rings else _aimed(rng, room, eye, len(sweep))
        views.append(_view(rng, room, eye, pattern, noise, rng.random() / 2))
    return _fuse(rng, views, drift=rng.choice([0, noise / 2]))


def depth_camera(rng: Generator, room: Room, rays: int) -> Scan:
    """One or a few frames, whose error grows with the square of depth and whose disparity may be quantised."""
    frames, views = rng.choice([1, 1, 3, 8]), []
    focus = room.size * rng.uniform((0, 0, 0), (1, 1, 0.5))
    step = log_uniform(rng, 0.001, 0.004) * (rng.random() < 0.7)  # of disparity, in 1/m; a Kinect's is 0.003
    wobble, flying = log_uniform(rng, 0.0002, 0.0016), rng.choice([0, 0, 0.4])
    by_distance = room.viewpoints[np.linalg.norm(room.viewpoints - focus, axis=1).argsort()]
    side = int(np.sqrt(rays / (frames + 2)))
    u, v = np.meshgrid(np.linspace(-0.65, 0.65, side), np.linspace(-0.5, 0.5, side))
    for eye in by_distance[len(by_distance) // 4 :: 8][:frames]:
        ahead, up = focus - eye + rng.normal(0, 0.3, 3), (0, 0, 1)
        camera, _ = Rotation.align_vectors([ahead, up], [(1, 0, 0), up], weights=[np.inf, 1])
        pixels = np.stack([np.ones_like(u), u, v], axis=-1).reshape(-1, 3) @ camera.as_matrix().T
        view = _view(rng, room, eye, _unit(pixels), 0.0003, 1)
        offsets = (view.surface - eye).astype(np.float32)
        depth = offsets @ camera.as_matrix()[:, :1]
        waves = rng.normal(size=(3, 16)) * np.geomspace(10, 200, 16) * [[1], [1], [rng.uniform(0.3, 1)]]  # streaks
        ripple = np.sin((offsets / depth @ waves + np.arange(16)).astype(np.float32)).sum(1, keepdims=True) / 3
        blend = rng.random(depth.shape) * (rng.random(depth.shape) < flying)  # with the next pixel, across outlines
        disparity = 1 / depth + blend * (1 / np.roll(depth, 1) - 1 / depth)
        disparity += wobble * (ripple + rng.normal(0, 0.4, depth.shape))
        view.errors[:] += offsets * (1 / (depth * (np.round(disparity / step) * step if step else disparity)) - 1)
        head_on = np.einsum("ij,ij->i", view.normals, view.directions) > rng.uniform(0, 0.15)
        views.append(view[np.flatnonzero((depth[:, 0] < 6.5) & head_on)])
    return _fuse(rng, views, drift=rng.choice([0, 0.004]))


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


def _fuse(rng: Generator, views: list[Scan], drift: float = 0) -> Scan:
    """Each view after the first is misregistered by about `drift`."""
    for view in views[1:]:
        view.errors[:] += rng.normal(0, drift, 3)
    scan = Scan.join(views)
    return scan[rng.permutation(len(scan))]


def _spacing(room: Room, rays: int) -> float:
    """The finest that so many rays cover a room evenly."""
    return float(np.sqrt(room.size.prod() ** (2 / 3) * 10 / rays))


def _evened(scan: Scan, spacing: float) -> Scan:
    return scan[np.sort(np.unique(cells(scan.surface, spacing), return_index=True)[1])]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
