"""The voxel size that a scan can support, in the scan's own units."""

import numpy as np
from scipy.spatial import KDTree

NEIGHBOURS, PROBES = 24, 3000
NOISES = 2.2  # deviations of noise that a voxel spans
FLAT = 0.3  # a patch whose thickness is below this share of its width shows the surface, and not just its noise


def choose_voxel_size(points: np.ndarray) -> float:
    """For (N, 3) distinct points in random order."""
    spacing, noise = measure(points)
    # A scan of few points can afford voxels finer than its spacing. One of many gains more from pooling them.
    spacings = np.clip(0.65 * (len(points) / 60_000) ** 0.4, 0.65, 1.5)
    return float(np.hypot(spacings * spacing, NOISES * noise))


def measure(points: np.ndarray) -> tuple[float, float]:
    """The spacing of points on a typical piece of surface, and their standard deviation across it."""
    radii, spreads = _patches(points)
    thinning = 1
    while _flatness(spreads) > FLAT and len(points) // (4 * thinning) >= PROBES:  # denser than it is precise
        wider_radii, wider_spreads = _patches(points[: len(points) // (4 * thinning)])
        if _flatness(wider_spreads) > _flatness(spreads) and _flatness(spreads) < 2 * FLAT:
            break
        radii, spreads, thinning = wider_radii, wider_spreads, 4 * thinning
    # A probe stands for the area around it, so that the dense spot beside a tripod counts little. Strays are capped.
    areas = np.minimum(radii, np.quantile(radii, 0.93)) ** 2
    radius = np.quantile(radii, 0.5, weights=areas, method="inverted_cdf")
    noise = np.quantile(spreads[:, 0], 0.35, weights=areas, method="inverted_cdf")  # edges and clutter lie above
    return float(radius * np.sqrt(np.pi / NEIGHBOURS / thinning)), float(noise)


def _patches(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (P,) radii of the neighbourhoods of some points, and their (P, 3) principal deviations, least first."""
    distances, rows = KDTree(points, 32, balanced_tree=False, compact_nodes=False).query(points[:PROBES], NEIGHBOURS)
    offsets = points[rows] - points[rows].mean(1, keepdims=True)
    return distances[:, -1], np.sqrt(np.abs(np.linalg.eigvalsh(offsets.mT @ offsets / NEIGHBOURS)))


def _flatness(spreads: np.ndarray) -> float:
    return float(np.quantile(spreads[:, 0] / spreads[:, 2], 0.35))
