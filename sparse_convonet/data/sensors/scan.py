"""A simulated scan, with its truth: where its rays really hit, and what else its sensors could have seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ...geometry import cell_keys
from ..scenes.solids import Scene

Region = Callable[[np.ndarray], np.ndarray]  # (N, 3) places to (N,) whether each is inside
EVERYWHERE = (np.pi, -np.pi / 2, np.pi / 2)


@dataclass(frozen=True)
class Rig:
    """The V views of a scan. A view looks along the first of its axes, and the last is its up."""

    eyes: np.ndarray  # (V, 3)
    axes: np.ndarray | None = None  # (V, 3, 3) as rows; None for views that see all around
    window: tuple[float, float, float] = EVERYWHERE  # radians: the widest azimuth, the lowest and highest elevation
    reach: float = np.inf
    grazing: float = -1  # the least cosine between a normal and the way to the sensor

    def sees(self, views: np.ndarray, offsets: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(N,) whether surface at (N, 3) offsets from (N,) views returns a point, if nothing hides it."""
        ranges = lengths(offsets)
        seen = (ranges < self.reach) & (-np.einsum("ij,ij->i", offsets, normals) > self.grazing * ranges)
        if self.axes is None:
            return seen
        x, y, z = np.einsum("nij,nj->in", self.axes[views], offsets)
        wide, low, high = np.add(self.window, (1e-4, -1e-4, 1e-4))
        elevations = np.arctan2(z, np.hypot(x, y))
        return seen & (abs(np.arctan2(y, x)) < wide) & (elevations > low) & (elevations < high)


@dataclass(frozen=True)
class Scan:
    """In random order, so that the first few rows are a thinner scan of the same scene."""

    surface: np.ndarray  # (N, 3) where the rays truly hit
    errors: np.ndarray  # (N, 3) what the scanner adds to that
    normals: np.ndarray  # (N, 3)
    views: np.ndarray  # (N,) rows of the rig
    rig: Rig
    regions: tuple[Region, ...] = ()  # that it was cropped to
    coverage: KDTree | None = None  # of its surface, with any dropouts filled in

    @property
    def points(self) -> np.ndarray:
        return self.surface + self.errors

    @property
    def directions(self) -> np.ndarray:
        """(N, 3) unit vectors to the sensor."""
        return unit(self.rig.eyes[self.views] - self.surface).astype(np.float32)

    def __len__(self) -> int:
        return len(self.surface)

    def __getitem__(self, rows: np.ndarray) -> "Scan":
        columns = self.surface, self.errors, self.normals, self.views
        surface, errors, normals, views = (column.take(rows, axis=0) for column in columns)
        return Scan(surface, errors, normals, views, self.rig, self.regions, self.coverage)

    @staticmethod
    def join(scans: list["Scan"]) -> "Scan":
        """Of one rig."""
        columns = zip(*((scan.surface, scan.errors, scan.normals, scan.views) for scan in scans), strict=True)
        surface, errors, normals, views = map(np.concatenate, columns)
        return replace(scans[0], surface=surface, errors=errors, normals=normals, views=views)

    def cropped(self, region: Region) -> "Scan":
        """What lies outside the region counts as never seen."""
        return replace(self[np.flatnonzero(region(self.surface))], regions=(*self.regions, region))

    def aimed_at(self, scene: Scene, targets: np.ndarray) -> tuple["Scan", np.ndarray]:
        """What each point's view sees towards one of (N, 3) targets, and the rows of those that see anything."""
        seen, rows = trace(scene, self.rig, self.views, unit(targets - self.rig.eyes[self.views]))
        for region in self.regions:
            inside = np.flatnonzero(region(seen.surface))
            seen, rows = seen[inside], rows[inside]
        return seen, rows


def trace(scene: Scene, rig: Rig, views: np.ndarray, rays: np.ndarray) -> tuple[Scan, np.ndarray]:
    """The exact scan by (N, 3) unit rays from (N,) views, and the rows of the rays that gave its points."""
    eyes = rig.eyes.take(views, axis=0)
    depths, normals = scene.cast(eyes, rays)
    offsets = rays * np.minimum(depths, 1e9)[:, None]
    rows = np.flatnonzero(np.isfinite(depths) & (depths > 0) & rig.sees(views, offsets, normals))
    surface, normals = (column.take(rows, axis=0).astype(np.float32) for column in (eyes + offsets, normals))
    return Scan(surface, np.zeros_like(surface), normals, views[rows], rig), rows


def cells(points: np.ndarray, size: float) -> np.ndarray:
    """An (N,) number for the cell of a grid that each of (N, 3) points lies in."""
    return cell_keys(points / size + 0.31)  # off the planes that walls lie in


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(lengths(vectors), 1e-30)[:, None]
