"""What a few thousand small patches tell about a scan: how dense and noisy it is, and so what voxels it supports."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

NEIGHBOURS, PROBES = 24, 3000
NOISES = 2.2  # deviations of noise that a voxel spans
FLAT = 0.3  # a patch whose thickness is below this share of its width shows the surface, and not just its noise
FEW = 60_000  # points, for a room
TYPICAL = 0.35  # the quantile of patches that counts: edges, clutter and the scan's far fringes lie above it


@dataclass(frozen=True)
class Survey:
    count: int  # of the scan's points
    used: int  # of them, to make the patches
    centres: np.ndarray  # (P, 3)
    normals: np.ndarray  # (P, 3), of either sign
    radii: np.ndarray  # (P,)
    spreads: np.ndarray  # (P, 3) principal deviations, least first

    @classmethod
    def of(cls, points: np.ndarray) -> Self:
        """For (N, 3) distinct points in random order."""
        # A scan of many points is thinned: wider patches show the steps and ripples that narrow ones miss.
        survey = cls._of_first(points, int(len(points) / np.clip(len(points) / FEW, 1, 4) ** 2))
        while survey.flatness > FLAT and survey.used >= 4 * PROBES:  # denser than it is precise
            wider = cls._of_first(points, survey.used // 4)
            if survey.flatness < min(wider.flatness, 2 * FLAT):
                break
            survey = wider
        return survey

    @classmethod
    def _of_first(cls, points: np.ndarray, used: int) -> Self:
        tree = KDTree(points[:used], 32, balanced_tree=False, compact_nodes=False)
        distances, rows = tree.query(points[: min(used, PROBES)], NEIGHBOURS)
        centres = points[rows].mean(1)
        offsets = points[rows] - centres[:, None]
        variances, axes = np.linalg.eigh(offsets.mT @ offsets / NEIGHBOURS)
        return cls(len(points), used, centres, axes[..., 0], distances[:, -1], np.sqrt(np.abs(variances)))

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
        spacings = np.clip(0.65 * (self.count / FEW) ** 0.4, 0.65, 1.5)
        return float(np.hypot(spacings * self.spacing, NOISES * self.noise))

    def _typical(self, values: np.ndarray) -> float:
        return float(np.quantile(values, TYPICAL, weights=self.areas, method="inverted_cdf"))
