"""The truth about a crop of a scan, at one voxel size."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from ..models.batch import PROBE
from .scenes.rooms import Room
from .scenes.solids import Scene
from .sensors.scan import Scan, cells, lengths, unit

SOFTNESS = 0.12  # in voxels, of the occupancy labels: it makes logits nearly linear across a surface
SHEETS, RODS = 0.5, 0.8  # the thinnest, in voxels: a model drops any part that it cannot place to within its thickness
THIN = 1.5  # voxels
SPREADS = {0.35: 0.52, 1.0: 0.33, 3.0: 0.15}  # in voxels from the surface: the share of near queries
REACH, DENSITY = 6, 2.5  # voxels around the points in which visible surface is sought, and samples to a square one
ASIDE, DEPTHS = 0.5, (1, 2)  # voxels along and across a seen surface that count as on it. Noise makes that deeper
WIDEST_GAP, RIBBON = 24, 1.5  # spacings: between scan lines that are bridged, and beside a line that is not
MARGIN = 2  # voxels at a crop's edge that get no labels

Ball = tuple[np.ndarray, float]


@dataclass(frozen=True)
class Truth:
    """In the scene's coordinates. `Crop` says what each is."""

    surface: np.ndarray
    queries: np.ndarray
    facing: np.ndarray
    labels: np.ndarray
    probes: np.ndarray
    probe_normals: np.ndarray
    exact: np.ndarray


def label(rng: Generator, room: Room, scan: Scan, ball: Ball, voxel: float, count: int, first: bool) -> Truth:
    visible = _visible(rng, room.scene, scan, ball, voxel)
    solid = room.scene.thickened(SHEETS * voxel, RODS * voxel)
    far = count // 4 * first
    anchors = Scan.join(
        [even_sample(rng, some, ball, voxel, n) for some, n in ((visible, 3 * count // 2), (scan, count // 2))]
    )
    anchors = anchors[rng.permutation(len(anchors))]  # a quarter are the scan's own points, which a surface must honour
    near, anchors_of = _near_queries(rng, solid, anchors, voxel, count - far)
    strays = scan.points[lengths(scan.errors) > 2 * voxel][: count // 20]
    strays = strays + rng.normal(0, 0.6 * voxel, strays.shape)
    queries = np.concatenate([near, _far_queries(rng, room, visible, voxel, far), strays])

    # Each query stands for a piece of surface: most face as the true one does, and the others any way.
    facing = unit(rng.standard_normal(queries.shape))
    facing[: len(near)] += anchors_of.normals * rng.choice([0, 4, -4], (len(near), 1), p=[0.2, 0.65, 0.15])
    facing, heights = unit(facing), np.einsum("ij,ij->i", near - anchors_of.surface, anchors_of.normals)[:, None]
    close = np.flatnonzero(abs(heights) < DEPTHS[1] * voxel)
    below = anchors_of[close].aimed_at(room.scene, (near - heights * anchors_of.normals)[close])[0]
    seen = _seen(scan, Scan.join([visible, below]), queries, facing, voxel)
    labels = np.column_stack([solid.occupancy(queries, SOFTNESS * voxel), seen])

    probes = anchors[np.arange(count // 4)]
    ahead, behind = (solid.occupancy(probes.surface + way * voxel * probes.normals) for way in (0.02, -PROBE))
    exact = (ahead < 0.5) & (behind > 0.5)
    return Truth(visible.surface, queries, facing, labels, probes.surface, probes.normals, exact)


def _visible(rng: Generator, scene: Scene, scan: Scan, ball: Ball, voxel: float) -> Scan:
    """Dense samples of what the sensors could see near the points, whether a ray fell there or not."""
    around, targets = beside(rng, scan, voxel)
    found, rows = around.aimed_at(scene, targets)
    near = lengths(found.surface - around.surface[rows]) < 1.5 * REACH * voxel
    near &= lengths(found.surface - ball[0]) < ball[1] + voxel
    own = np.unique(cells(scan.surface, voxel / 2), return_index=True)[1]
    return Scan.join([scan[own], found[np.flatnonzero(near)]])


def beside(rng: Generator, scan: Scan, voxel: float) -> tuple[Scan, np.ndarray]:
    """Some of the points, spread by area, and (N, 3) places near them in their tangent planes."""
    _, blocks, counts = np.unique(cells(scan.surface, REACH * voxel), return_inverse=True, return_counts=True)
    around = scan[rng.choice(len(scan), int(DENSITY * REACH**2 * len(counts)), p=1 / counts[blocks] / len(counts))]
    aside = unit(np.cross(around.normals, rng.standard_normal((len(around), 3))))
    return around, around.surface + aside * REACH * voxel * rng.random((len(around), 1)) ** 0.7


def even_sample(rng: Generator, visible: Scan, ball: Ball, voxel: float, count: int) -> Scan:
    """Surface points, spread by area, and thicker on edges and small parts."""
    _, rows, counts = np.unique(cells(visible.surface, 3 * voxel), return_inverse=True, return_counts=True)
    flatness = np.sqrt(sum(np.bincount(rows, axis) ** 2 for axis in visible.normals.T)) / counts
    odds = ((1 + 1.5 * (flatness < 0.97)) / np.maximum(counts, 12))[rows]
    odds *= (lengths(visible.surface - ball[0]) < ball[1] - MARGIN * voxel) + 1e-9
    return visible[rng.choice(len(rows), count, p=odds / odds.sum())]


def _near_queries(rng: Generator, solid: Scene, anchors: Scan, voxel: float, count: int) -> tuple[np.ndarray, Scan]:
    """(count, 3) around some of the anchors, and those anchors.

    Some slide along the surface, to find where it ends. The insides of thin parts are drawn more often, so that a leg
    in doubt is kept: a lost one costs more.
    """
    shape = len(anchors), 3
    slides = np.cross(anchors.normals, rng.standard_normal(shape)) * 1.5 * (rng.random((len(anchors), 1)) < 0.4)
    spreads = rng.choice(list(SPREADS), (len(anchors), 1), p=list(SPREADS.values()))
    spots = anchors.surface + voxel * (slides + spreads * rng.standard_normal(shape))
    thin, odds = solid.occupancy(anchors.surface - THIN * voxel * anchors.normals) < 0.5, np.ones(len(anchors))
    odds[thin] += 3 * solid.occupancy(spots[thin], SOFTNESS * voxel)
    rows = np.argpartition(rng.exponential(size=len(odds)) / odds, count)[:count]
    return spots[rows], anchors[rows]


def _far_queries(rng: Generator, room: Room, visible: Scan, voxel: float, count: int) -> np.ndarray:
    """(count, 3) in mid-air and, favoured, deep in solids. Few are behind walls, which would teach hollowness."""
    spread = voxel * rng.choice([5, 12, 200], (4 * count + 1, 1), p=[0.6, 0.33, 0.07])
    spots = visible.surface[rng.integers(len(visible), size=len(spread))] + spread * rng.normal(size=(len(spread), 3))
    solid, outside = room.scene.occupancy(spots), ~room.contains(spots) & room.contains(room.viewpoints[0])
    odds = np.where(outside & room.contains(spots, 60 * voxel), 0.05, 1 + 2 * solid.astype(float))
    return spots[rng.choice(len(spots), count, p=odds / odds.sum())]


def _seen(scan: Scan, visible: Scan, queries: np.ndarray, facing: np.ndarray, voxel: float) -> np.ndarray:
    """(M,) whether visible surface lies at each query, faces its way, and is not in a wide gap between the points."""
    depth = seen_depth(scan, voxel)
    tree = KDTree(visible.surface, balanced_tree=False, compact_nodes=False)
    distances, rows = tree.query(queries, 4, distance_upper_bound=depth + ASIDE * voxel)
    rows = rows.clip(max=len(visible) - 1)
    normals = visible.normals[rows]
    heights = np.einsum("ikj,ikj->ik", queries[:, None] - visible.surface[rows], normals)
    matches = (abs(heights) < depth) & (distances**2 - heights**2 < (ASIDE * voxel) ** 2)
    matches &= np.einsum("ij,ikj->ik", facing, normals) > 0.2
    seen = matches.any(1)
    places = visible.surface[rows[seen, matches[seen].argmax(1)]]
    seen[np.flatnonzero(seen)] = ~in_wide_gaps(scan, places, ASIDE * voxel)
    return seen


def seen_depth(scan: Scan, voxel: float) -> float:
    """How far across a seen surface still counts as on it."""
    noise = np.quantile(abs(np.einsum("ij,ij->i", scan.errors[:2000], scan.normals[:2000])), 0.8)
    return float(np.clip(1.5 * noise, *np.multiply(DEPTHS, voxel)))


def in_wide_gaps(scan: Scan, places: np.ndarray, leeway: float) -> np.ndarray:
    """(N,) whether a wide ball without points touches each place's nearest point from that place's side."""
    wide = np.zeros(len(places), bool)
    if (tree := scan.coverage) is not None:
        distances, nearest = tree.query(places)
        rows = np.flatnonzero(distances > leeway)
        points, distances = tree.data[nearest[rows]], distances[rows]
        spacings = (tree.query(points, [3, 7])[0] / (1, 3)).max(1)
        far = distances > RIBBON * spacings
        rows, points, radii = rows[far], points[far], np.maximum(WIDEST_GAP / 2 * spacings, distances)[far]
        wide[rows] = tree.query(points + radii[:, None] * unit(places[rows] - points))[0] > 0.9 * radii
    return wide
