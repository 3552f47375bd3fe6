"""One training example from a scan: a voxel size, a density, a crop, a pose, and labelled queries."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ..models import Batch
from ..sparse import Points
from .furniture import log_uniform
from .rooms import Room
from .scanners import Scan, cells

SOFTNESS = 0.12  # in voxels, of the occupancy labels: it makes logits nearly linear across a surface
THINNEST = 0.55  # in voxels: a model drops any part that it cannot place to within its thickness
SPREADS = {0.35: 0.62, 1.0: 0.27, 4.0: 0.11}  # in voxels from the surface: the share of near queries
CONTEXT = 20_000  # points outside the crop, for the compass


def make_example(rng: Generator, room: Room, scan: Scan, crop_voxels: int, queries: int) -> Batch:
    voxel, spacing = _choose_voxel(rng, room, scan)
    thinned = int(len(scan) * min(log_uniform(rng, 0.25, 6) * (spacing / voxel) ** 2, 1))  # points a voxel
    crop = _choose_crop(rng, scan, voxel, int(crop_voxels * log_uniform(rng, 0.5, 1.8)))
    visible = scan[np.flatnonzero(crop)[: 8 * crop_voxels]]

    inside = np.flatnonzero(crop[:thinned])[: 8 * crop_voxels]
    inside = inside[_outside_holes(rng, scan.surface[inside], voxel) | (np.arange(len(inside)) < 10)]
    given = scan[np.concatenate([inside, np.flatnonzero(~crop[: min(thinned, CONTEXT)])])]
    points, strays = _measure(rng, given, voxel)
    directions = _directions(rng, given)

    near = _near_queries(rng, visible, points[strays[strays < len(inside)]], voxel, queries - queries // 7)
    spots = np.concatenate([near, _far_queries(rng, room, visible, voxel, queries // 7)])
    occupied = room.scene.thickened(THINNEST * voxel).occupancy(spots, SOFTNESS * voxel)
    labels = np.stack([occupied, _seen(visible.surface / voxel, spots / voxel)], axis=1)

    rotation, bend = _pose(rng), _bend(rng)
    origin = visible.surface[0] + rng.uniform(-64, 64, 3) * voxel

    def placed(xyz: np.ndarray) -> Points:
        posed = bend(((xyz - origin) / voxel).astype(np.float32)) @ rotation
        return Points(_tensor(posed), torch.from_numpy(np.zeros(len(xyz), np.int64)))

    focus = torch.from_numpy(np.arange(len(given)) < len(inside))
    turned = _tensor(directions @ rotation), _tensor(given.normals @ rotation)
    return Batch(placed(points), *turned, focus, placed(visible.surface), placed(spots), _tensor(labels))


def _choose_voxel(rng: Generator, room: Room, scan: Scan) -> tuple[float, float]:
    """A voxel size that the scan can fill, and the spacing of its points in a typical place."""
    probe = min(0.15, room.size.max() / 12)
    counts = np.unique(cells(scan.surface[:40_000], probe), return_counts=True)[1]
    spacing = probe / np.sqrt(np.median(counts) * max(len(scan) / 40_000, 1))
    return max(probe / 0.15 * log_uniform(rng, 0.017, 0.065), min(0.7 * spacing, probe / 3)), spacing


def _choose_crop(rng: Generator, scan: Scan, voxel: float, budget: int) -> np.ndarray:
    """(N,) mask of a ball that holds about `budget` voxels of surface, and favours detail over bare walls."""
    sample = scan[np.arange(min(len(scan), 20_000))]
    first = np.unique(cells(sample.surface, 5 * voxel), return_index=True)[1]  # each stands for some 20 voxels
    even, curved = sample.surface[first], np.abs(sample.normals[first]).max(1) < 0.999
    odds = 1 + 8 * curved + 2 * ((even[:, 2] > 0.1) & (even[:, 2] < 1.1))
    centre = even[rng.choice(len(even), p=odds / odds.sum())]
    radius = np.sort(np.linalg.norm(even - centre, axis=1))[: budget // 20][-1] + voxel
    return _within(scan.surface, centre, radius)


def _near_queries(rng: Generator, visible: Scan, strays: np.ndarray, voxel: float, count: int) -> np.ndarray:
    """(count, 3) around the surface, and a few around outliers, where a model would invent surface."""
    strays = strays[: count // 10]
    spread = voxel * rng.choice(list(SPREADS), (count, 1), p=list(SPREADS.values()))
    anchors = np.concatenate([strays, _even_sample(rng, visible, voxel, count - len(strays))])
    return anchors + spread * rng.standard_normal((count, 3))


def _far_queries(rng: Generator, room: Room, visible: Scan, voxel: float, count: int) -> np.ndarray:
    """(count, 3) in mid-air and, favoured, deep in solids. Few are behind walls, which would teach hollowness."""
    spread = voxel * rng.choice([12, 24, 200], (4 * count, 1), p=[0.6, 0.35, 0.05])
    spots = visible.surface[rng.integers(len(visible), size=4 * count)] + spread * rng.standard_normal((4 * count, 3))
    behind_walls = ~room.contains(spots) & room.contains(spots, 60 * voxel) & room.contains(room.viewpoints[0])
    odds = np.where(behind_walls, 0.02, 1 + 10 * room.scene.occupancy(spots).astype(float))
    return spots[rng.choice(len(spots), count, p=odds / odds.sum())]


def _even_sample(rng: Generator, visible: Scan, voxel: float, count: int) -> np.ndarray:
    """(count, 3) surface points, spread by area however uneven the scan, and thicker on edges and small parts."""
    _, rows, counts = np.unique(cells(visible.surface, 3 * voxel), return_inverse=True, return_counts=True)
    flatness = np.sqrt(sum(np.bincount(rows, axis) ** 2 for axis in visible.normals.T)) / counts
    odds = ((1 + 1.5 * (flatness < 0.97)) / np.maximum(counts, 8))[rows]
    return visible.surface[rng.choice(len(rows), count, p=odds / odds.sum())]


def _outside_holes(rng: Generator, points: np.ndarray, voxel: float) -> np.ndarray:
    """(N,) mask that drops a few round patches, as dark or shiny spots do."""
    keep = np.ones(len(points), bool)
    for centre in points[: rng.choice([0, 0, 2, 6])]:
        keep &= ~_within(points, centre, voxel * rng.uniform(1.5, 7))
    return keep


def _measure(rng: Generator, scan: Scan, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points with the scanner's errors, scaled to anything up to most of a voxel, and the rows of outliers."""
    typical = np.sqrt(np.median(np.square(scan.errors[-2000:]).sum(1)))
    points = scan.surface + scan.errors * min(rng.choice([0.2, 0.5, 0.75]) * rng.random() * voxel / typical, 4)
    strays = np.flatnonzero(rng.random(len(scan)) < rng.choice([0, 0, log_uniform(rng, 0.002, 0.04)]))
    points[strays] += voxel * rng.choice([3, 12, 25]) * rng.standard_normal((len(strays), 3))
    return points, strays


def _directions(rng: Generator, scan: Scan) -> np.ndarray:
    """What the scan says about the side of the air: mostly nothing, else its rays or roughly estimated normals."""
    kind = rng.random()
    if kind < 0.12:
        rough = scan.normals + rng.uniform(0, 0.4) * rng.standard_normal(scan.normals.shape, np.float32)
        rough[rng.random(len(scan)) < rng.choice([0, 0.05])] *= -1
        return rough / np.linalg.norm(rough, axis=1, keepdims=True)
    return scan.directions * (kind < 0.24)


def _seen(visible: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """(M,) whether each query is on the visible surface, allowing more room where that is sampled thinly."""
    distances = KDTree(visible, balanced_tree=False, compact_nodes=False).query(queries, 6, distance_upper_bound=4)[0]
    return distances[:, 0] < np.clip(0.65 * distances[:, -1], 0.75, 1.8) * np.isfinite(distances[:, 2])


def _pose(rng: Generator) -> np.ndarray:
    """A (3, 3) rotation or reflection for row vectors: z up, y up or down, or anything."""
    kind, yaw = rng.random(), rng.uniform(0, 2 * np.pi) if rng.random() < 0.75 else rng.integers(4) * np.pi / 2
    tilt = 0 if kind < 0.55 else rng.choice([-1, -1, -1, 1]) * np.pi / 2
    rotation = Rotation.from_euler("zx", [yaw, tilt]) if kind < 0.75 else Rotation.from_quat(rng.normal(size=4))
    return (rotation.as_matrix() * (rng.choice([-1, 1]), 1, 1)).T.astype(np.float32)


def _bend(rng: Generator) -> Callable[[np.ndarray], np.ndarray]:
    """A smooth warp of space, some of the time. It keeps labels true, and turns the parts into organic shapes."""
    if rng.random() < 0.7:
        return lambda xyz: xyz
    waves = rng.normal(size=(3, 8)) / np.geomspace(2.5, 25, 8)
    sways = rng.normal(size=(8, 3)) * rng.uniform(0.01, 0.07) / np.linalg.norm(waves, axis=0)[:, None]
    return lambda xyz: xyz + np.sin(xyz @ waves.astype(np.float32)) @ sways.astype(np.float32)


def _within(points: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    offsets = points - centre
    return np.einsum("ij,ij->i", offsets, offsets) < radius**2


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32))
