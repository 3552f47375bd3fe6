"""Scanners that fuse many viewpoints into one cloud of even density."""

import numpy as np
from numpy.random import Generator

from ..draws import log_uniform
from ..scenes.rooms import Room
from .scan import Rig, Scan, cells, trace, unit


def handheld(rng: Generator, room: Room, rays: int) -> Scan:
    """A walk through a room, often stopping short of the ceiling."""
    eyes = room.viewpoints[: int(log_uniform(rng, 6, 60))]
    noise, sideways = room.scale * rng.uniform(0.002, 0.022), rng.random()
    scan = _fused(rng, room, eyes, rays, noise, sideways, drifts=[0, 0, noise / 2])
    top = rng.uniform(1.7, 2.6) if rng.random() < 0.5 and room.size[2] < 5 else np.inf
    return _evened(scan.cropped(lambda xyz: xyz[:, 2] < top), _spacing(room, rays))


def meshed(rng: Generator, room: Room, rays: int) -> Scan:
    """A mesh of everything, undersides too: samples of its faces, or the vertices that a fusion's lattice gave it."""
    eyes, spacing = room.viewpoints[:200], _spacing(room, rays)
    if room.contains(eyes[0]):
        more = room.size * (0.02 + 0.96 * rng.beta(0.6, 0.6, (400, 3)))  # many are behind and under things
        ways = more - eyes[rng.integers(len(eyes), size=len(more))]
        in_sight = room.scene.cast(more - ways, unit(ways))[0] > np.linalg.norm(ways, axis=1)
        eyes = np.concatenate([eyes[:20], more[in_sight & (room.scene.occupancy(more, softness=0.005) < 0.02)]])
    noise = room.scale * rng.choice([0, rng.uniform(0, 0.004), rng.uniform(0.004, 0.014)], p=[0.2, 0.3, 0.5])
    scan = _fused(rng, room, eyes, rays, noise, 1, drifts=[0])
    if noise < 0.004 * room.scale and rng.random() < 0.4:
        rows, facing = np.arange(len(scan)), np.abs(scan.normals).argmax(1)
        slide = np.round(scan.surface / spacing) * spacing - scan.surface
        slide[rows, facing] -= np.einsum("ij,ij->i", slide, scan.normals) / scan.normals[rows, facing]
        on_surface = np.abs(room.scene.occupancy(scan.surface + slide, spacing / 100) - 0.5) < 0.3
        scan.surface[on_surface] += slide[on_surface]
    return _evened(scan, spacing)


def _fused(
    rng: Generator, room: Room, eyes: np.ndarray, rays: int, noise: float, sideways: float, drifts: list[float]
) -> Scan:
    """With `noise` along each ray and a share of it in any direction. All views but the first are out of register."""
    rig, views = Rig(eyes), []
    for number, eye in enumerate(eyes):
        aimed = _aimed(rng, room, eye, rays // len(eyes))
        view, rows = trace(room.scene, rig, np.full(len(aimed), number), aimed)
        draws = noise * rng.standard_normal((len(view), 4), np.float32)
        view.errors[:] = np.sqrt(1 - sideways**2) * aimed[rows] * draws[:, 3:] + sideways * draws[:, :3]
        views.append(view)
    drift = rng.choice(drifts)
    for view in views[1:]:
        view.errors[:] += rng.normal(0, drift, 3)
    scan = Scan.join(views)
    return scan[rng.permutation(len(scan))]


def _aimed(rng: Generator, room: Room, eye: np.ndarray, count: int) -> np.ndarray:
    """Rays in all directions from inside a room, and towards it from outside."""
    if room.contains(eye):
        return unit(rng.standard_normal((count, 3)))
    return unit(rng.uniform(-0.1, 1.1, (count, 3)) * room.size - eye)


def _spacing(room: Room, rays: int) -> float:
    """The finest that so many rays cover a room evenly."""
    return float(np.sqrt(room.size.prod() ** (2 / 3) * 10 / rays))


def _evened(scan: Scan, spacing: float) -> Scan:
    return scan[np.sort(np.unique(cells(scan.surface, spacing), return_index=True)[1])]
