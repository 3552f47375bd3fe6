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
from .solids import Scene

SOFTNESS = 0.12  # in voxels, of the occupancy labels: it makes logits nearly linear across a surface
SHEETS, RODS = 0.5, 0.8  # the thinnest, in voxels: a model drops any part that it cannot place to within its thickness
THIN = 1.5  # voxels
SPREADS = {0.35: 0.62, 1.0: 0.27, 4.0: 0.11}  # in voxels from the surface: the share of near queries
CONTEXT = 20_000  # points outside the crop, for the compass


def make_example(rng: Generator, room: Room, scan: Scan, crop_voxels: int, queries: int) -> Batch:
    voxel, spacing = _choose_voxel(rng, room, scan)
    thinned = int(len(scan) * min(log_uniform(rng, 0.25, 8) * (spacing / voxel) ** 2, 1))  # points a voxel
    crop = _choose_crop(rng, scan, voxel, int(crop_voxels * log_uniform(rng, 0.5, 1.8)))
    visible = scan[np.flatnonzero(crop)[: 8 * crop_voxels]]

    inside = np.flatnonzero(crop[:thinned])[: 8 * crop_voxels]
    inside = inside[_outside_holes(rng, scan.surface[inside], voxel) | (np.arange(len(inside)) < 10)]
    given = scan[np.concatenate([inside, np.flatnonzero(~crop[: min(thinned, CONTEXT)])])]
    given = _with_neighbours(rng, room, given, scan[np.arange(min(thinned, CONTEXT))])
    points, strays = _measure(rng, given, voxel)
    directions = _directions(rng, given)

    solid, outliers = room.scene.thickened(SHEETS * voxel, RODS * voxel), points[strays[strays < len(inside)]]
    near = _near_queries(rng, solid, visible, outliers, voxel, queries - queries // 7)
    spots = np.concatenate([near, _far_queries(rng, room, visible, voxel, queries // 7)])
    occupied = solid.occupancy(spots, SOFTNESS * voxel)
    labels = np.stack([occupied, _seen(visible.surface / voxel, spots / voxel)], axis=1)

    rotation, bend = random_pose(rng), _bend(rng)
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
    noise = np.sqrt(np.median(np.square(scan.errors[:2000]).sum(1)))
    wanted = room.scale * log_uniform(rng, 0.015, 0.06)
    return max(wanted, min(0.7 * spacing, probe / 3), 1.5 * noise), spacing


def _choose_crop(rng: Generator, scan: Scan, voxel: float, budget: int) -> np.ndarray:
    """(N,) mask of a ball that holds about `budget` voxels of surface, and favours detail over bare walls."""
    sample = scan[np.arange(min(len(scan), 20_000))]
    first = np.unique(cells(sample.surface, 5 * voxel), return_index=True)[1]  # each stands for some 20 voxels
    even, curved = sample.surface[first], np.abs(sample.normals[first]).max(1) < 0.999
    odds = 1 + 8 * curved + 2 * ((even[:, 2] > 0.1) & (even[:, 2] < 1.1))
    centre = even[rng.choice(len(even), p=odds / odds.sum())]
    radius = np.sort(np.linalg.norm(even - centre, axis=1))[: budget // 20][-1] + voxel
    return _within(scan.surface, centre, radius)


def _with_neighbours(rng: Generator, room: Room, given: Scan, context: Scan) -> Scan:
    """Some rooms get mirror images beside and above them, so that the compass knows buildings."""
    if rng.random() > 0.3 or not room.contains(room.viewpoints[0]):
        return given
    parts = [given]
    for axis in rng.permutation(3)[: rng.integers(2, 4)]:
        gap, end = log_uniform(rng, 0.15, 2.5), rng.integers(2)
        image = context[np.flatnonzero(room.contains(context.surface, gap / 3))]
        flipped = rng.integers(2) if axis == 2 else axis  # a storey stays upright
        image.surface[:, flipped] = room.size[flipped] - image.surface[:, flipped]
        for vectors in (image.errors, image.normals, image.directions):
            vectors[:, flipped] *= -1
        near = np.abs(image.surface[:, axis] - (1 - end) * room.size[axis]) < 3.5
        image.surface[:, axis] += (2 * end - 1) * (room.size[axis] + gap)
        parts.append(image[np.flatnonzero(near)])
    return Scan.join(parts)


def _near_queries(
    rng: Generator, solid: Scene, visible: Scan, strays: np.ndarray, voxel: float, count: int
) -> np.ndarray:
    """(count, 3) around the surface, and a few around outliers, where a model would invent surface.

    The insides of thin parts are drawn more often, so that a leg in doubt is kept: a lost one costs more.
    """
    strays, anchors = strays[: count // 10], _even_sample(rng, visible, voxel, 2 * count)
    spread = voxel * rng.choice(list(SPREADS), (len(anchors) + len(strays), 1), p=list(SPREADS.values()))
    spots = np.concatenate([anchors.surface, strays]) + spread * rng.standard_normal((len(spread), 3))
    thin = np.flatnonzero(solid.occupancy(anchors.surface - THIN * voxel * anchors.normals) < 0.5)
    odds = np.append(np.ones(len(anchors)), np.full(len(strays), 2))
    odds[thin] += 4 * solid.occupancy(spots[thin], SOFTNESS * voxel)
    return spots[np.argpartition(rng.exponential(size=len(odds)) / odds, count)[:count]]


def _far_queries(rng: Generator, room: Room, visible: Scan, voxel: float, count: int) -> np.ndarray:
    """(count, 3) in mid-air and, favoured, deep in solids. Few are behind walls, which would teach hollowness."""
    spread = voxel * rng.choice([12, 24, 200], (4 * count, 1), p=[0.6, 0.35, 0.05])
    spots = visible.surface[rng.integers(len(visible), size=4 * count)] + spread * rng.standard_normal((4 * count, 3))
    behind_walls = ~room.contains(spots) & room.contains(spots, 60 * voxel) & room.contains(room.viewpoints[0])
    odds = np.where(behind_walls, 0.02, 1 + 10 * room.scene.occupancy(spots).astype(float))
    return spots[rng.choice(len(spots), count, p=odds / odds.sum())]


def _even_sample(rng: Generator, visible: Scan, voxel: float, count: int) -> Scan:
    """Surface points, spread by area however uneven the scan, and thicker on edges and small parts."""
    _, rows, counts = np.unique(cells(visible.surface, 3 * voxel), return_inverse=True, return_counts=True)
    flatness = np.sqrt(sum(np.bincount(rows, axis) ** 2 for axis in visible.normals.T)) / counts
    odds = ((1 + 2.5 * (flatness < 0.97)) / np.maximum(counts, 8))[rows]
    return visible[rng.choice(len(rows), count, p=odds / odds.sum())]


def _outside_holes(rng: Generator, points: np.ndarray, voxel: float) -> np.ndarray:
    """(N,) mask that drops a few round patches, as dark or shiny spots do."""
    keep = np.ones(len(points), bool)
    for centre in points[: rng.choice([0, 0, 2, 5])]:
        keep &= ~_within(points, centre, voxel * rng.uniform(2, 8.5))
    return keep


def _measure(rng: Generator, scan: Scan, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points with the scanner's errors and perhaps some strays, and the rows of all outliers."""
    points = scan.points
    strays = np.flatnonzero(rng.random(len(scan)) < rng.choice([0, 0, 0, log_uniform(rng, 0.002, 0.03)]))
    points[strays] += voxel * rng.choice([3, 12, 25]) * rng.standard_normal((len(strays), 3))
    return points, np.flatnonzero(~_within(points, scan.surface, 2 * voxel))


def _directions(rng: Generator, scan: Scan) -> np.ndarray:
    """What the scan says about the side of the air: mostly nothing, else its rays or roughly estimated normals."""
    kind = rng.random()
    if kind < 0.12:
        rough = scan.normals + rng.uniform(0, 0.4) * rng.standard_normal(scan.normals.shape, np.float32)
        rough[rng.random(len(scan)) < rng.choice([0, 0.05])] *= -1
        return rough / np.linalg.norm(rough, axis=1, keepdims=True)
    is_one_view = np.linalg.norm(scan.directions.mean(0)) > 0.7  # which mostly comes with its sensor
    return scan.directions * (kind < (0.6 if is_one_view else 0.22))


def _seen(visible: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """(M,) whether each query is on the visible surface, allowing more room where that is sampled thinly."""
    distances = KDTree(visible, balanced_tree=False, compact_nodes=False).query(queries, 6, distance_upper_bound=4)[0]
    return distances[:, 0] < np.clip(0.65 * distances[:, -1], 0.75, 1.8) * np.isfinite(distances[:, 2])


def random_pose(rng: Generator) -> np.ndarray:
    """A (3, 3) rotation or reflection for row vectors. Scans are aligned first, so most stand square and upright."""
    kind, angles = rng.random(), rng.integers(4, size=3) * np.pi / 2
    if kind < 0.75:
        angles = angles * (1, 0, 0) if kind < 0.62 else np.array([rng.uniform(0, 7), 0, 0])
    wobble = rng.normal(0, rng.choice([0.002, 0.02]) if kind < 0.9 else 9, 3)
    rotation = Rotation.from_euler("zxz", angles) * Rotation.from_rotvec(wobble)
    return (rotation.as_matrix() * (rng.choice([-1, 1]), 1, 1)).T.astype(np.float32)


def _bend(rng: Generator) -> Callable[[np.ndarray], np.ndarray]:
    """A smooth warp of space, some of the time. It keeps labels true, and bends the parts or crumples patches."""
    kind = rng.random()
    if kind < 0.62:
        return lambda xyz: xyz
    bent, crumpled = (2.5, rng.uniform(0.01, 0.06), 0), (log_uniform(rng, 0.9, 2), rng.uniform(0.06, 0.2), 1)
    finest, slope, patchy = bent if kind < 0.8 else crumpled
    waves = (rng.normal(size=(3, 12)) / np.geomspace(finest, 8 * finest, 12)).astype(np.float32)
    sways = (rng.normal(size=(12, 3)) * slope / np.linalg.norm(waves, axis=0)[:, None]).astype(np.float32)
    patches = rng.normal(0, 0.07, (3, 1)).astype(np.float32)
    return lambda xyz: xyz + np.sin(xyz @ waves) @ sways * (0.5 + 0.5 * np.sin(xyz @ patches + 1)) ** patchy


def _within(points: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    offsets = points - centre
    return np.einsum("ij,ij->i", offsets, offsets) < radius**2


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32))
