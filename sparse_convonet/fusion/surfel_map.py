"""The surfels of all frames, in memory that follows the surface and not their number."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..budget import reserve
from .surfels import MATCH, SURFEL, average, observe, seed
from .view import View

GATE = 6  # a measurement is averaged if it is off by no more than this many medians of its frame
OUTVOTED, CHANCE = 0.25, 0.35  # of surfels, and of a tolerance: a sound recording has a sixth and half as much
RAYS, FRAME_RAYS = 600_000, 4000  # that are kept to tell free space by: in all, and of one look at a frame
SURFEL_RAYS = 2  # and for each surfel, so that filming the same surface for longer takes no more


class Fused(NamedTuple):
    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3) unit vectors to the sensors
    colours: np.ndarray | None  # (N, 3)
    sensors: np.ndarray  # (N, 3)
    rays: np.ndarray  # (R, 2, 3)


class SurfelMap:
    """Surfels in the order of the frames that made them. They are kept about the first camera, in single precision."""

    def __init__(self, poses: np.ndarray) -> None:
        self.origin, self.poses = poses[:1, :3, 3].copy(), poses
        self.poses[:, :3, 3] -= self.origin
        self.eyes, self.inverses = poses[:, :3, 3].copy(), np.linalg.inv(poses)[:, :3].copy()
        self.points, self.surfels, self.count = np.empty((0, 3), np.float32), np.empty(0, SURFEL), 0
        self.spans = np.zeros((len(poses), 2), int)  # each frame's rows
        self.spheres = np.zeros((len(poses), 4))  # and the centre and radius about them
        self.errors = np.full(len(poses), np.nan)  # the median of each frame's matches, if it had any
        self.sightings = [np.empty((2, 0), np.int32)]  # frames, and some of the rows that they saw

    def add(self, number: int, view: View) -> None:
        """Refine the surfels so far, and make new ones for what they leave out."""
        (matches, covered), first = self._observe(number, view, np.arange(number)), self.count
        if len(matches):
            self.errors[number] = np.median(matches["error"][::7])
            self._average(number, view, matches, GATE * self.errors[number])
        most = int(np.count_nonzero(view.depths[~covered]))
        if first + most > len(self.points):
            self._resize((first + most) * 5 // 4)
        matches, pose, inverse = np.empty(most, MATCH), self.poses[number, :3], self.inverses[number]
        self.count += seed(self.points, self.surfels, first, view.depths, _lens(view), pose, inverse, covered, matches)
        self._average(number, view, matches[: self.count - first], np.inf)
        if len(new := self.points[first : self.count]):
            low, high = new.min(axis=0), new.max(axis=0)
            self.spans[number] = first, self.count
            self.spheres[number] = *(low + high) / 2, np.linalg.norm(high - low) / 2 + 0.1

    def revisit(self, number: int, view: View) -> None:
        """Refine the surfels that later frames made. They may be too few to set a gate by."""
        matches, _ = self._observe(number, view, np.arange(number + 1, len(self.spans)))
        self._average(number, view, matches, GATE * np.nanmedian(np.append(self.errors, 0)))

    def is_contradictory(self) -> bool:
        """Whether the frames see through much of each other's surface, or match it hardly better than by chance."""
        errors, outvoted = self.errors[np.isfinite(self.errors)], np.sum(self.surfels["votes"][: self.count] < 0)
        return bool(outvoted > OUTVOTED * self.count or 2 * np.sum(errors > CHANCE) > len(errors))

    def fused(self) -> Fused:
        """The surfels that were not outvoted, each with the nearest camera that saw it."""
        self._resize(self.count)
        reserve(140 * self.count, "fusing its frames")
        rows = np.flatnonzero(self.surfels["votes"] >= 0)
        points, eyes = self.points[rows], self.eyes[self.surfels["frame"][rows]]
        directions = (eyes - points).astype(np.float32)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        colours = _colours(points, self.surfels["colour"][rows])
        return Fused(points + self.origin, directions, colours, eyes + self.origin, self._rays())

    def _rays(self) -> np.ndarray:
        """(R, 2, 3) from every camera to some of the surfels that it saw, unless they were outvoted."""
        seen = sum(some.shape[1] for some in self.sightings)
        count = min(seen, SURFEL_RAYS * self.count)
        reserve(8 * seen + 110 * count, "fusing its frames")
        self.sightings = [np.concatenate(self.sightings, axis=1)[:, np.arange(count) * seen // max(count, 1)]]
        frames, rows = self.sightings[0]
        kept = self.surfels["votes"][rows] >= 0
        return np.stack([self.eyes[frames[kept]], self.points[rows[kept]]], axis=1) + self.origin

    def _observe(self, number: int, view: View, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Vote on the surfels of other frames. Returns their matches, and the (H, W) pixels that they cover."""
        inverse, covered = self.inverses[number], np.zeros(view.depths.shape, bool)
        spans = self.spans[others[_in_view(self.spheres[others], inverse, view)]]
        matches = np.empty(np.diff(spans).sum(), MATCH)
        count = observe(
            self.points, self.surfels, spans, self.eyes, view.depths, _lens(view), inverse, covered, matches
        )
        return matches[:count], covered

    def _average(self, number: int, view: View, matches: np.ndarray, gate: float) -> None:
        """The gate keeps corners and details as sharp as the sensor and the poses allow."""
        inverse, most = self.inverses[number], min(RAYS // (3 * len(self.poses)) + 1, FRAME_RAYS)
        rows = matches["row"][:: len(matches) // most + 1]
        self.sightings.append(np.stack([np.full(len(rows), number), rows], dtype=np.int32))
        average(self.points, self.surfels, matches, gate, number, self.eyes, inverse, view.picture, view.to_picture)

    def _resize(self, rows: int) -> None:
        """In place, so no view of the arrays may be held."""
        reserve(rows * (12 + SURFEL.itemsize + MATCH.itemsize), "fusing its frames")
        self.points.resize((rows, 3), refcheck=False)
        self.surfels.resize(rows, refcheck=False)


def _lens(view: View) -> tuple[float, ...]:
    return tuple(view.intrinsics[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())


def _in_view(spheres: np.ndarray, inverse: np.ndarray, view: View) -> np.ndarray:
    """Which of (N, 4) spheres reach into a frame's frustum."""
    (height, width), (across, down, ahead) = view.depths.shape, view.intrinsics
    sides = np.array([across, width * ahead - across, down, height * ahead - down])
    centres, radii = spheres[:, :3] @ inverse[:, :3].T + inverse[:, 3], spheres[:, 3]
    inside = (centres @ sides.T / np.linalg.norm(sides, axis=1)).min(axis=1) > -radii
    return inside & (centres[:, 2] - radii < 1.2 * view.depths.max())


def _colours(points: np.ndarray, sums: np.ndarray) -> np.ndarray | None:
    """From (N, 4) weighted sums. A point that no picture shows takes its neighbour's."""
    if not (shown := sums[:, 3] > 0).any():
        return None
    if not shown.all():
        rows = np.flatnonzero(shown)[:: max(shown.sum() // 200_000, 1)]
        sums[~shown] = sums[rows[KDTree(points[rows], balanced_tree=False).query(points[~shown], eps=1)[1]]]
    return np.rint(sums[:, :3] / sums[:, 3:]).astype(np.uint8)
