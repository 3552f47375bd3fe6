"""Labels from a mesh, which may be open, instead of from solids."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.special import expit

from ..mapping import Projector
from .labels import ASIDE, SOFTNESS, SPREADS, Ball, Truth, beside, even_sample, in_wide_gaps, seen_depth
from .sensors.scan import Scan, cells, lengths, unit

DEPTH = 3  # voxels behind the mesh, down to which it is taken to be solid
WIDE = 8  # voxels: how far the first pass's queries in mid-air spread
FARTHEST = 4  # typical voxels from the mesh, beyond which a held-out point is an outlier
TAILS = 0.025  # of the others, on each side, that count as no farther than the rest: solid labels in air mislead
NEIGHBOURS, MAJORITY = 24, 0.7  # points that vote on the side that was seen, and the share that overrules a normal


def outvoting(scan: Scan, places: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(M,) for each of (M, 3) places where most nearby points face the other way, the row of one of those; else -1."""
    nearest = KDTree(scan.points, balanced_tree=False).query(places, NEIGHBOURS)[1].clip(max=len(scan) - 1)
    opposed = np.einsum("mki,mi->mk", scan.normals[nearest], normals) < -0.5
    return np.where(opposed.mean(1) > MAJORITY, nearest[np.arange(len(places)), opposed.argmax(1)], -1)


@dataclass(frozen=True)
class Reference:
    """A scan's subject as far as it is known. Lengths are in the scan's typical voxels."""

    mesh: Projector
    exact: bool  # it is the truth
    targets: Scan | None = None  # or else these points, which the model is not shown, say where the surface lies
    finest = 0.3

    def project(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For (N, 3) places, the nearest points of the mesh, its normals there, and (N,) whether it ends there."""
        feet, normals, at_rim = self.mesh.project(torch.from_numpy(places.astype(np.float32)))
        return feet.numpy(), normals.numpy(), at_rim.numpy()

    @property
    def axes(self) -> np.ndarray:
        return np.eye(3)

    def directions(self, rng: Generator, scan: Scan) -> np.ndarray:
        """What the scan came with, as it will in use."""
        return scan.directions

    def surroundings(self, rng: Generator, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        return scan.points, scan.normals

    def label(self, rng: Generator, scan: Scan, ball: Ball, voxel: float, count: int, first: bool) -> Truth:
        around, places = beside(rng, scan, voxel)
        feet, normals, at_rim = self.project(places)
        found = Scan(feet, np.zeros_like(feet), normals, around.views, scan.rig)
        same_side = ~at_rim & (np.einsum("ij,ij->i", normals, around.normals) > -0.5)
        own = scan[np.unique(cells(scan.surface, voxel / 2), return_index=True)[1]]
        visible = Scan.join([own, found[np.flatnonzero(same_side & (lengths(feet - ball[0]) < ball[1] + voxel))]])
        if (faced := outvoting(scan, visible.surface, visible.normals) < 0).any():  # not the back of a wall
            visible = visible[np.flatnonzero(faced)]
        probes = even_sample(rng, visible, ball, voxel, count // 4)

        anchors, shifts = self._anchors(rng, visible, ball, voxel, count)
        spreads = rng.choice(list(SPREADS), (count, 1), p=list(SPREADS.values()))
        spreads[: first * count // 4] = WIDE
        queries = anchors.surface + shifts[:, None] * anchors.normals + voxel * spreads * rng.normal(size=(count, 3))
        strays = scan.points[lengths(scan.errors) > 2 * voxel][: count // 20]  # around which no surface may grow
        queries[count - len(strays) :] = strays + rng.normal(0, 0.6 * voxel, strays.shape)
        feet, normals, at_rim = self.project(queries)
        heights, distances = np.einsum("ij,ij->i", queries - feet, normals), lengths(queries - feet)
        occupied = expit((shifts - np.copysign(distances, heights)) / (SOFTNESS * voxel))

        facing = unit(rng.normal(size=(count, 3)) + normals * rng.choice([0, 4, -4], (count, 1), p=[0.2, 0.65, 0.15]))
        seen = (distances < seen_depth(scan, voxel)) & (distances**2 - heights**2 < (ASIDE * voxel) ** 2)
        seen &= np.einsum("ij,ij->i", facing, normals) > 0.2
        seen[seen] = KDTree(visible.surface, balanced_tree=False).query(feet[seen])[0] < 2 * ASIDE * voxel
        seen[seen] = ~in_wide_gaps(scan, feet[seen], ASIDE * voxel)

        known = (heights > -DEPTH * voxel) & (~at_rim | (distances < DEPTH * voxel))
        labels, exact = np.column_stack([occupied, seen])[known], np.full(len(probes), self.exact)
        return Truth(visible.surface, queries[known], facing[known], labels, probes.surface, probes.normals, exact)

    def _anchors(self, rng: Generator, visible: Scan, ball: Ball, voxel: float, count: int) -> tuple[Scan, np.ndarray]:
        """Places on the mesh, and (count,) how far before each the surface really lies."""
        if self.targets is not None:
            near = (lengths(self.targets.surface - ball[0]) < ball[1]) & (lengths(self.targets.errors) < FARTHEST)
            if near.any():
                anchors = even_sample(rng, self.targets[np.flatnonzero(near)], ball, voxel, count)
                shifts = np.einsum("ij,ij->i", anchors.errors, anchors.normals)
                return anchors, shifts.clip(*np.quantile(shifts, [TAILS, 1 - TAILS]))
        return even_sample(rng, visible, ball, voxel, count), np.zeros(count)
