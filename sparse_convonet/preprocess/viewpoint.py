"""Where the sensor stood, in a scan from one place."""

import numpy as np

from .depth_steps import depth_steps
from .origin import is_seen_from_origin
from .patches import Patches

PATCHES = 1000
UNEVEN = 0.18  # the mean deviation of log spacing, below which it shows no sensor
EXPLAINED = 0.6  # the most of that deviation that may remain


def find_sensor(points: np.ndarray, patches: Patches) -> np.ndarray | None:
    """The origin or, in a scan that has been moved, another (3,) place, if a fair sample of points bears it out."""
    if is_seen_from_origin(points):
        return np.zeros(3)
    if (place := _explain_spacing(patches)) is not None and is_seen_from_origin(points - place, claimed=True):
        return place
    # A camera that faces one wall shows too little depth for either test. Its steps still show the side.
    return np.zeros(3) if is_seen_from_origin(points, claimed=True) and depth_steps(points) else None


def _explain_spacing(patches: Patches) -> np.ndarray | None:
    """Points thin out with range and with slant. This is the place from which that fits best, if it fits well."""
    spacings = np.log(patches.radii[:PATCHES])
    if not (deviation := np.abs(spacings - np.median(spacings)).mean()) > UNEVEN:
        return None
    from scipy.optimize import least_squares

    densest, normals = spacings.argsort()[: len(spacings) // 10], patches.normals[:PATCHES]
    near = np.median(patches.centres[densest], axis=0)
    size = np.median(np.linalg.norm(patches.centres[:PATCHES] - near, axis=1))
    centres = (patches.centres[:PATCHES] - near) / size

    def unexplained(station: np.ndarray) -> np.ndarray:
        rays = centres - station
        ranges = np.linalg.norm(rays, axis=1) + 1e-6
        slants = 0.15 + 0.85 * np.abs(np.einsum("ij,ij->i", rays, normals)) / ranges
        left = spacings - np.log(ranges / np.sqrt(slants))
        return left - np.median(left)

    across = np.linalg.eigh(normals[densest].T @ normals[densest])[1][:, 2]  # it faces them, from one side or the other
    fits = [least_squares(unexplained, way * across, loss="soft_l1", f_scale=0.1, max_nfev=20) for way in (-0.4, 0.4)]
    best = min(fits, key=lambda fit: fit.cost)
    return near + size * best.x if np.abs(best.fun).mean() < EXPLAINED * deviation else None
