"""Two faults of a scan from one place, which knowing that place lets us mend."""

import numpy as np
from scipy.spatial import KDTree

from .patches import fit_planes

FRAME = 2_500_000  # points: the most that one depth frame has
PROBES, PIXELS = 2000, 9  # points that show the steps, and the neighbouring rays that are averaged
LEVEL = 1e-3  # of a depth: the most by which depths on one level differ
STEPS = 2.5  # a ray that ends more steps away has met another surface
SECTORS = 24
LEAST_BLIND, MOST_BLIND = 3, 1.5  # the radius of a blind patch, in voxels and in heights of the sensor


def without_depth_steps(rays: np.ndarray, voxel_size: float) -> np.ndarray | None:
    """(N, 3) rays from a depth camera, in random order, with their steps blended. None if no step spans a voxel.

    Such a camera rounds disparity, so a far wall lies on a few planes, each of which would become a flake.
    """
    if (found := depth_steps(rays)) is None:
        return None
    depths, step = found
    if step * np.quantile(depths[:PROBES], 0.95) ** 2 < voxel_size:
        return None
    mended, ahead = rays.copy(), depths > 0  # many cameras store a pixel without depth as a point at the origin
    pixels, depths = rays[ahead] / depths[ahead, None], depths[ahead]
    around = (1 / depths)[KDTree(pixels, balanced_tree=False).query(pixels, PIXELS)[1]]
    mended[ahead] = pixels / around.mean(1, where=abs(around - 1 / depths[:, None]) < STEPS * step)[:, None]
    return mended


def depth_steps(rays: np.ndarray) -> tuple[np.ndarray, float] | None:
    """The (N,) depths of rays that end on levels which spread out as a camera's do, and the step of 1 / depth."""
    if (axis := _optical_axis(rays)) is None or np.mean((depths := np.einsum("ij,j->i", rays, axis)) <= 0) > 0.01:
        return None
    some = np.sort(depths[:PROBES])[PROBES // 4 :]
    levels = some[np.append(True, np.diff(some) > LEVEL * some[1:])]
    if len(levels) < 4 or np.mean(some - levels[np.searchsorted(levels, some, "right") - 1] < 2 * LEVEL * some) < 0.9:
        return None
    steps = -np.diff(1 / levels)
    is_even = np.median(abs(steps / np.median(steps) - 1)) < 0.15 and np.median(np.diff(levels, 2)) > 0
    return (depths, float(np.median(steps))) if is_even else None


def _optical_axis(rays: np.ndarray) -> np.ndarray | None:
    """The normal that most small patches share exactly, pointing ahead, in a scan that looks one way."""
    ahead = (rays[:PROBES] / np.linalg.norm(rays[:PROBES], axis=1, keepdims=True).clip(1e-30)).mean(0)
    if np.linalg.norm(ahead) < 0.7 or len(rays) < PROBES:
        return None
    _, normals, _, spreads = fit_planes(rays, PROBES, PIXELS)
    normals = normals[spreads[:, 0] < 0.05 * spreads[:, 1]]
    for least in (0.9, 0.99, 0.999, 0.999):
        if len(normals) < PROBES / 5:
            return None
        axis = np.linalg.eigh(normals.T @ normals)[1][:, 2]
        normals = normals[abs(normals @ axis) > least]
    return axis * np.sign(axis @ ahead)


def under_the_tripod(rays: np.ndarray) -> np.ndarray:
    """(M, 3) points on the floor where a scanner is blind beneath itself, if its (N, 3) rays show floor all round.

    Both are in voxels from the sensor, with z up.
    """
    nothing, out = np.empty((0, 3)), np.hypot(rays[:, 0], rays[:, 1])
    steep = out < -1.3 * MOST_BLIND * rays[:, 2]
    if not steep.any():
        return nothing
    floor = rays[steep & (rays[:, 2] < np.quantile(rays[steep, 2], 0.02) + 2)]
    out, sectors = np.hypot(floor[:, 0], floor[:, 1]), np.arctan2(floor[:, 1], floor[:, 0]) * SECTORS // (2 * np.pi)
    nearest = np.full(SECTORS, 1e30)
    np.minimum.at(nearest, sectors.astype(int), out)
    radius = np.quantile(nearest, 0.25)
    if not LEAST_BLIND < radius < -MOST_BLIND * floor[:, 2].mean() or np.median(nearest) > 1.3 * radius:
        return nothing
    ring = floor[out < 1.5 * radius]
    plane = np.linalg.lstsq(np.insert(ring[:, :2], 2, 1, axis=1), ring[:, 2])[0]
    disc = np.random.default_rng(0).uniform(-radius, radius, (min(int(8 * radius**2), 100_000), 2))
    disc = disc[np.hypot(*disc.T) < radius]
    return np.column_stack([disc, disc @ plane[:2] + plane[2]])
