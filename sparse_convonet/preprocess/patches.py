"""What a few thousand small patches tell about a scan: how dense and noisy it is, and so what voxels it supports."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from ..errors import InputError

NEIGHBOURS, PROBES = 24, 3000
NOISES = 2.2  # deviations of noise that a voxel spans
FLAT = 0.3  # a patch whose thickness is below this share of its width shows the surface, and not just its noise
FEW, MANY = 60_000, 200_000  # points, for a room
ROOM = 700  # points of a room whose patches are just flat
TYPICAL = 0.35  # the quantile of patches that counts: edges, clutter and the scan's far fringes lie above it


class LocalPlanes(NamedTuple):
    centres: np.ndarray  # (P, 3)
    normals: np.ndarray  # (P, 3), of either sign
    radii: np.ndarray  # (P,)
    spreads: np.ndarray  # (P, 3) principal deviations, least first


def fit_planes(points: np.ndarray, count: int, neighbours: int) -> LocalPlanes:
    """By principal components, to the nearest neighbours of the first `count` of (N, 3) points."""
    tree = KDTree(points, 32, balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(points[:count], neighbours)
    patches = points.take(nearest, axis=0)
    centres = np.einsum("pni->pi", patches) / neighbours
    offsets = patches - centres[:, None]
    variances, axes = np.linalg.eigh(offsets.mT @ offsets / neighbours)
    return LocalPlanes(centres, axes[..., 0], distances[:, -1], np.sqrt(np.abs(variances)))


@dataclass(frozen=True)
class Patches:
    count: int  # of the scan's points
    used: int  # of them, to make the patches
    per_room: float  # of them, in a part of the scan that is as large as a room
    centres: np.ndarray  # (P, 3)
    normals: np.ndarray  # (P, 3), of either sign
    radii: np.ndarray  # (P,)
    spreads: np.ndarray  # (P, 3) principal deviations, least first

    @classmethod
    def of(cls, xyz: np.ndarray, rows: np.ndarray, thinning: float = 4) -> Self:
        """For those of (N, 3) points that `distinct_shuffled` gives."""
        if not np.quantile(np.abs(xyz[rows[:PROBES]]), 0.95) < 1e30:
            raise InputError("the scan's coordinates are too large to be lengths")
        per_room = max(len(rows) / cls._rooms(xyz, rows), MANY) if len(rows) > MANY else len(rows)
        # A scan of many points is thinned: wider patches show the steps and ripples that narrow ones miss.
        patches = cls._of_first(xyz, rows, int(len(rows) / np.clip(per_room / FEW, 1, thinning) ** 2), per_room)
        while patches.flatness > FLAT and patches.used >= 4 * PROBES:  # denser than it is precise
            wider = cls._of_first(xyz, rows, patches.used // 4, per_room)
            if patches.flatness < min(wider.flatness, 2 * FLAT):
                break
            patches = wider
        return patches

    @classmethod
    def _rooms(cls, xyz: np.ndarray, rows: np.ndarray) -> float:
        """About how many the scan spans. Patches of too few of its points reach from wall to wall, and are not flat."""
        used, before = ROOM, 0.0
        while (flatness := cls._of_first(xyz, rows, used, probes=300).flatness) > FLAT and used < len(rows) / 100:
            used, before = 2 * used, flatness
        return used / ROOM / 2 ** (np.clip((FLAT - flatness) / (before - flatness + 1e-9), 0, 1) if before else 0)

    @classmethod
    def _of_first(cls, xyz: np.ndarray, rows: np.ndarray, used: int, per_room: float = 0, probes: int = PROBES) -> Self:
        return cls(len(rows), used, per_room, *fit_planes(xyz.take(rows[:used], axis=0), probes, NEIGHBOURS))

    @property
    def areas(self) -> np.ndarray:
        """(P,) what each patch stands for, so that the dense spot beside a tripod counts little. Strays are capped."""
        return np.minimum(self.radii, np.quantile(self.radii, 0.93)) ** 2

    @property
    def flatness(self) -> float:
        return float(np.quantile(self.spreads[:, 0] / self.spreads[:, 2], TYPICAL))

    @property
    def spacing(self) -> float:
        """Between points on a typical piece of surface."""
        return self._typical(self.radii) * np.sqrt(np.pi / NEIGHBOURS * self.used / self.count)

    @property
    def noise(self) -> float:
        """The standard deviation of points across a typical piece of surface."""
        return self._typical(self.spreads[:, 0])

    @property
    def voxel_size(self) -> float:
        # A scan of few points can afford voxels finer than its spacing. One of many gains more from pooling them.
        spacings = np.clip(0.65 * (self.per_room / FEW) ** 0.4, 0.65, 1.5)
        return float(np.hypot(spacings * self.spacing, NOISES * self.noise))

    def _typical(self, values: np.ndarray) -> float:
        return float(np.quantile(values, TYPICAL, weights=self.areas, method="inverted_cdf"))
