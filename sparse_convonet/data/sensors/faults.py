"""What happens to scans of any sensor: cropping, openings, uneven density, dropouts and outliers."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..draws import log_uniform, pick
from ..noise import smooth_noise
from ..scenes.rooms import Room
from .scan import Region, Scan, lengths

FEWEST = 4000  # points: a fault that would leave fewer is left out


def with_faults(rng: Generator, room: Room, scan: Scan) -> Scan:
    for fault, odds in (_fragment, 0.18), (_openings, 0.18), (_uneven, 0.18), (_dropouts, 0.4), (_outliers, 0.3):
        if fault is _dropouts:
            scan = replace(scan, coverage=KDTree(scan.surface, balanced_tree=False, compact_nodes=False))
        if rng.random() < odds and len(faulty := fault(rng, room, scan)) >= FEWEST:
            scan = faulty
    return scan


def _fragment(rng: Generator, room: Room, scan: Scan) -> Scan:
    """A box or a ball cut from the scan, or all of it on one side of a plane."""
    centre, size = scan.surface[0], float(np.median(lengths(scan.surface - scan.surface[0])))
    if rng.random() < 0.35:
        way = rng.choice([np.array([0, 0, 1.0]), rng.normal(size=3)])
        level = np.quantile(scan.surface[:2000] @ way, rng.uniform(0.4, 0.9))
        return scan.cropped(lambda xyz: xyz @ way < level - 1e-3)
    return scan.cropped(_blob(rng, centre, size * rng.uniform(0.5, 1.3)))


def _openings(rng: Generator, room: Room, scan: Scan) -> Scan:
    """Gaps of any shape, too wide to guess across: glass, water, mirrors, or what a user cut away."""
    for row in range(rng.integers(1, 4)):
        blob = _blob(rng, scan.surface[row], _spacing_at(scan, row, room) * log_uniform(rng, 15, 70))
        if len(smaller := scan.cropped(lambda xyz, blob=blob: ~blob(xyz))) > len(scan) / 2:  # type: ignore[misc]
            scan = smaller
    return scan


def _uneven(rng: Generator, room: Room, scan: Scan) -> Scan:
    """Up to a hundred times thinner in places, gradually or at once."""
    size = np.median(lengths(scan.surface - scan.surface[0]))
    field = smooth_noise(rng, scan.surface / (size * rng.uniform(0.3, 1))) * pick(rng, [1, 100])
    kept = log_uniform(rng, 0.01, 0.3) ** (0.5 + 0.5 * np.tanh(field))
    return scan[np.flatnonzero(rng.random(len(scan)) < kept)]


def _dropouts(rng: Generator, room: Room, scan: Scan) -> Scan:
    """Small patches without points, as dark or shiny spots leave. They still count as seen."""
    kept = np.ones(len(scan), bool)
    some = scan[np.arange(min(len(scan), 20_000))]
    for row in range(min(int(log_uniform(rng, 5, 70)), len(scan) // 1500)):
        radius = _spacing_at(some, row, room, len(some) / len(scan)) * rng.uniform(2.5, 10.5)
        near = np.flatnonzero(abs(scan.surface[:, 0] - scan.surface[row, 0]) < 2 * radius)
        kept[near] &= ~_blob(rng, scan.surface[row], radius, round=True)(scan.surface[near])
    return scan[np.flatnonzero(kept)]


def _outliers(rng: Generator, room: Room, scan: Scan) -> Scan:
    errors, rows = scan.errors.copy(), np.flatnonzero(rng.random(len(scan)) < log_uniform(rng, 0.002, 0.03))
    if rng.random() < 0.55:  # all over the scene, which to coarse voxels looks like fog
        low, high = np.quantile(scan.surface[:2000], [0.01, 0.99], axis=0)
        below, above = (high - low) * rng.uniform(-0.2, 0.3, (2, 3)).clip(0)  # where the fog ends is no surface
        errors[rows] = rng.uniform(low - below, high + above, (len(rows), 3)) - scan.surface[rows]
    else:
        errors[rows] += room.scale * pick(rng, [0.08, 0.3, 1]) * rng.standard_normal((len(rows), 3))
    return replace(scan, errors=errors)


def _spacing_at(scan: Scan, row: int, room: Room, share: float = 1) -> float:
    """Between points there, if these are a `share` of them. In a very dense scan, gaps are measured by the scene."""
    reach = np.partition(lengths(scan.surface - scan.surface[row]), 24)[24]
    return max(float(reach * np.sqrt(np.pi / 24 * share)), 0.006 * room.scale)


def _blob(rng: Generator, centre: np.ndarray, radius: float, round: bool = False) -> Region:
    """A ball, a box or a ragged lump."""
    order, ragged = 2 if round else pick(rng, [2, np.inf]), pick(rng, [0, 0, 0.2])
    turn = Rotation.from_euler("z", pick(rng, [0, rng.uniform(0, 7)])).as_matrix()
    axes, seed = turn / (radius * rng.uniform(0.7, 1.3, 3) ** rng.integers(2)), rng.integers(2**32)

    def inside(xyz: np.ndarray) -> np.ndarray:
        local = (xyz - centre) @ axes
        edge = 1 + ragged * smooth_noise(np.random.default_rng(seed), 4 * local) if ragged else 1
        return np.linalg.norm(local, order, axis=1) < edge

    return inside
