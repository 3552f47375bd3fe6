"""Sensors that measure range on a lattice of rays: lasers and depth cameras.

Each takes a random `rays` of its lattice, so a small budget gives what thinning a full scan would.
"""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ..draws import log_uniform, pick
from ..noise import smooth_noise
from ..scenes.rooms import Room
from .scan import Rig, Scan, lengths, trace, unit


def tripod(rng: Generator, room: Room, rays: int) -> Scan:
    """A survey laser at a few stations, blind beneath itself, or a line scanner that nods."""
    eyes = room.viewpoints[: pick(rng, [1, 1, 1, 2, 3, 4])]
    wide, low, high = np.pi, -rng.uniform(0.7, 1.5), np.pi / 2
    axes = _level_axes(rng, len(eyes))
    if rng.random() < 0.35:
        wide, low, high = rng.uniform(0.5, 1.6), -rng.uniform(0.5, 1.5), rng.uniform(0.3, 1.5)
        axes = _looking(rng, room, eyes)[:, rng.choice([[0, 1, 2], [0, 2, 1]])]
    thinning = pick(rng, [1, 1, 8])
    count = rays / len(eyes) * thinning**0.5
    rings = int(np.sqrt(count * (high - low) / (2 * wide) * log_uniform(rng, 0.1, 10))) + 2
    rig = Rig(eyes, axes, (wide, low, high), reach=rng.uniform(15, 60) * max(room.scale, 1))
    shots = _shoot(
        rng, room, rig, (int(count / rings) + 2, rings), int(rays / thinning**0.5), jitter=pick(rng, [0, 0, 0.1, 1])
    )
    shots.mix(rng, room, beam=0.002, share=pick(rng, [0, 0.5]))
    noise = log_uniform(rng, 0.0007, 0.015) * min(room.scale, 1)
    errors = rng.standard_normal(len(shots.ranges)) + pick(rng, [0, 0.7]) * shots.noise(rng, 0.3, 30)
    return shots.measured(rng, shots.ranges + noise * errors, drift=pick(rng, [0, noise]))


def spinning_lidar(rng: Generator, room: Room, rays: int) -> Scan:
    """One sweep or a few along a path. Each of its 16 to 128 rings has a bias of its own."""
    sweeps, start = pick(rng, [1, 1, 3, 8]), room.viewpoints[0]
    eyes = start + np.arange(sweeps)[:, None] * rng.normal(0, log_uniform(rng, 0.05, 1), 3) * (1, 1, 0.02)
    eyes = eyes[(room.scene.occupancy(eyes, softness=0.05) < 0.02) & room.contains(eyes) | (np.arange(sweeps) == 0)]
    window = np.pi, -rng.uniform(0.25, 0.8), rng.uniform(0.03, 0.6)
    rig = Rig(eyes, _level_axes(rng, len(eyes), tilt=pick(rng, [0.01, 0.1])), window, reach=rng.uniform(30, 120))
    shots = _shoot(rng, room, rig, (pick(rng, [512, 1024, 2048]), pick(rng, [16, 32, 32, 64, 128])), rays)
    shots.mix(rng, room, beam=0.003, share=pick(rng, [0, 0.3]))
    noise = log_uniform(rng, 0.004, 0.03)
    errors = rng.standard_normal(len(shots.ranges)) + rng.random() * shots.noise(rng, 300, 0.3)
    return shots.measured(rng, shots.ranges + noise * errors, drift=pick(rng, [0, noise / 2, noise]))


def line_scanner(rng: Generator, room: Room, rays: int) -> Scan:
    """Parallel lines from afar, as from an aircraft or over a belt, up to twenty times as far apart as their points."""
    passes, height = pick(rng, [1, 1, 2, 3]), 2 * room.size.max()
    eyes = room.size / 2 + height * unit(rng.normal((0, 0, 1), 0.15, (passes, 3)))
    axes = _towards(room.size / 2 - eyes, rng.normal(size=(passes, 3)) * (1, 1, 0))
    wide, tall = room.size[:2].mean() / height * rng.uniform(0.35, 0.55, 2)
    count = min(rays, 100_000) / passes
    ratio, jitter = (log_uniform(rng, 1.5, 24), 0.0) if rng.random() < 0.6 else (1, float(rng.integers(2)))
    lines = int(np.sqrt(count / ratio)) + 2
    shots = _shoot(rng, room, Rig(eyes, axes, (wide, -tall, tall)), (int(count / lines), lines), rays, jitter)
    noise = room.size.max() * pick(rng, [0, 1], p=[0.15, 0.85]) * log_uniform(rng, 5e-5, 8e-4)
    return shots.measured(rng, shots.ranges + rng.normal(0, noise, len(shots.ranges)), drift=pick(rng, [0, noise]))


def depth_camera(rng: Generator, room: Room, rays: int) -> Scan:
    """Structured light or stereo: a frame or a few, with blotches and bands of disparity that is then rounded.

    A Kinect has 525 pixels to a radian, steps of 0.0029/m, and noise of half a step that is blurred over two pixels.
    """
    frames, focal = pick(rng, [1, 1, 1, 3, 5, 8]), log_uniform(rng, 300, 600)
    wide = rng.uniform(0.35, 0.6)
    rig = _filming(rng, room, frames, (wide, -0.77 * wide, 0.77 * wide), reach=rng.uniform(4, 9))
    if room.contains(rig.eyes[0]) and rng.random() < 0.55:
        rig = replace(rig, axes=_across(rng, room, rig.eyes))
    shots = _shoot(rng, room, rig, (int(2 * wide * focal), int(1.54 * wide * focal)), rays)
    shots.mix(rng, room, beam=rng.uniform(0.5, 2) / focal, share=pick(rng, [0, 0, 0.4]), ragged=True)
    step, blur = log_uniform(rng, 0.0012, 0.01), rng.uniform(1.2, 4)
    wobble = pick(rng, [1, 1, 1, 0.2]) * shots.noise(rng, blur, blur)
    wobble += rng.uniform(0, 0.5) * (shots.noise(rng, 2, 60) + shots.noise(rng, 9, 9))
    wobble += rng.uniform(0.1, 0.5) * rng.standard_normal(len(wobble))
    wobble += (frames > 1) * rng.uniform(0, 2) * shots.noise(rng, 80, 80)
    disparities = 1 / (shots.ranges * shots.ahead) + step * rng.uniform(0.15, 0.8) * wobble
    if rng.random() < 0.75:
        disparities = np.round(disparities / step) * step
    drift = min(room.scale, 1) * log_uniform(rng, 0.002, 0.025)
    return shots.measured(rng, 1 / (disparities.clip(0.05) * shots.ahead), drift)


def phone(rng: Generator, room: Room, rays: int) -> Scan:
    """Dozens of small, smooth depth maps, which smear outlines and each bend in their own way."""
    rig = _filming(rng, room, int(log_uniform(rng, 10, 70)), (0.55, -0.43, 0.43), reach=rng.uniform(3, 5.5))
    shots = _shoot(rng, room, rig, (256, 192), rays)
    shots.mix(rng, room, beam=rng.uniform(0.003, 0.012), share=rng.uniform(0.1, 1))
    bends = shots.noise(rng, 25, 25) + 0.4 * shots.noise(rng, 5, 5) + 0.15 * rng.standard_normal(len(shots.ranges))
    errors = log_uniform(rng, 0.0015, 0.009) * shots.ranges ** rng.uniform(1, 1.6) * bends
    return shots.measured(rng, shots.ranges + errors, drift=min(room.scale, 1) * log_uniform(rng, 0.001, 0.015))


@dataclass(frozen=True)
class Shots:
    """The rays of a lattice that hit something."""

    scan: Scan
    rays: np.ndarray  # (N, 3)
    ranges: np.ndarray  # (N,)
    ahead: np.ndarray  # (N,) each ray's cosine to its view's axis
    pixels: np.ndarray  # (N, 2) column and row

    def noise(self, rng: Generator, columns: float, rows: float) -> np.ndarray:
        """(N,) that is blurred over so many columns and rows, and differs between views."""
        return smooth_noise(rng, np.column_stack([self.pixels / (columns, rows), 7.3 * self.scan.views]))

    def mix(self, rng: Generator, room: Room, beam: float, share: float, ragged: bool = False) -> None:
        """Rays are `beam` radians wide: at an outline a share of them ends in mid-air, or a `ragged` edge wanders."""
        if share or ragged:
            aside = np.column_stack([self.noise(rng, 1.5, 1.5) for _ in range(3)])
            other = room.scene.cast(self.scan.rig.eyes[self.scan.views], unit(self.rays + beam * aside))[0]
            jumps = np.where(abs(other - self.ranges) < 1, other - self.ranges, 0)
            blend = np.where(rng.random(len(jumps)) < share, rng.random(len(jumps)), ragged & (jumps < 0))
            self.ranges[:] += blend * jumps * (abs(jumps) > 8 * beam * self.ranges)

    def measured(self, rng: Generator, ranges: np.ndarray, drift: float) -> Scan:
        """The scan with those (N,) ranges, and its views out of register by about `drift` at two metres."""
        scan, offsets = self.scan, self.rays * ranges[:, None]
        shifts, turns = rng.normal(0, drift, (2, len(scan.rig.eyes), 3))
        shifts, turns = (
            shifts - shifts.mean(0),
            (turns - turns.mean(0)) / max(2 * np.median(ranges) if len(scan) else 0, 4),
        )
        scan.errors[:] = (
            (scan.rig.eyes + shifts)[scan.views] + offsets + np.cross(turns[scan.views], offsets) - scan.surface
        )
        return scan


def _shoot(rng: Generator, room: Room, rig: Rig, lattice: tuple[int, int], rays: int, jitter: float = 0) -> Shots:
    """Some rays of each view's columns and rows, in random order. They stray by up to `jitter` of their spacing."""
    assert rig.axes is not None
    shape, (wide, low, high) = (len(rig.eyes), *lattice), rig.window
    views, *indices = np.unravel_index(rng.choice(prod(shape), min(rays, prod(shape)), replace=False), shape)
    pixels = np.column_stack(indices) + jitter * (rng.random((len(views), 2)) - 0.5)
    azimuths, elevations = (pixels / np.subtract(lattice, 1) * (2 * wide, high - low) + (-wide, low)).T
    local = np.stack([np.cos(elevations) * np.cos(azimuths), np.cos(elevations) * np.sin(azimuths), np.sin(elevations)])
    directions = np.einsum("in,nij->nj", local, rig.axes[views])
    scan, rows = trace(room.scene, rig, views, directions)
    return Shots(scan, directions[rows], lengths(scan.surface - rig.eyes[scan.views]), local[0, rows], pixels[rows])


def _filming(rng: Generator, room: Room, frames: int, window: tuple[float, float, float], reach: float) -> Rig:
    """Views of one subject, from near each other or from all around."""
    spots = room.viewpoints
    nearest = lengths(spots - spots[0]).argsort()[: max(frames, int(len(spots) * log_uniform(rng, 0.05, 1)))]
    eyes = spots[rng.permutation(nearest)[:frames]]
    return Rig(eyes, _looking(rng, room, eyes), window, reach, grazing=rng.uniform(0, 0.2))


def _looking(rng: Generator, room: Room, eyes: np.ndarray) -> np.ndarray:
    """Towards a place that is far from the first eye, so that there is something to see."""
    places = room.size * rng.uniform((0.1, 0.1, 0), (0.9, 0.9, 0.5), (3, 3))
    focus = places[lengths(places - eyes[0]).argmax()]
    ahead = unit(focus - eyes) + rng.normal(0, rng.uniform(0.05, 0.3), eyes.shape)
    return _towards(ahead, rng.normal((0, 0, 1), 0.05, eyes.shape))


def _across(rng: Generator, room: Room, eyes: np.ndarray) -> np.ndarray:
    """Level, and facing the farthest wall, on which depth steps are at their deepest and widest."""
    ways = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
    way = ways[np.nan_to_num(room.scene.cast(eyes[[0] * 4], ways)[0], posinf=0).argmax()]
    ahead = way + rng.normal((0, 0, -0.1), log_uniform(rng, 0.05, 0.4), eyes.shape) * (1, 1, 0.5)
    return _towards(ahead, rng.normal((0, 0, 1), 0.05, eyes.shape))


def _towards(ahead: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(V, 3, 3) axes from (V, 3) directions."""
    left = unit(np.cross(up, ahead))
    return np.stack([unit(ahead), left, np.cross(unit(ahead), left)], axis=1)


def _level_axes(rng: Generator, count: int, tilt: float = 0.005) -> np.ndarray:
    angles = rng.normal(0, (9, tilt, tilt), (count, 3))
    return Rotation.from_euler("zyx", angles).as_matrix().mT
