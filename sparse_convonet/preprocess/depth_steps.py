"""The steps in one frame of a depth camera."""

import numpy as np
from scipy.spatial import KDTree

from .patches import fit_planes

FRAME = 2_500_000  # points: the most that one depth frame has
PROBES, PIXELS = 2000, 9  # points that show the steps, and the neighbouring rays that are averaged
LEVEL = 1e-3  # of a depth: the most by which depths on one level differ
STEPS = 2.5  # a ray that ends more steps away has met another surface
DEEPEST = 7  # voxels: the model smooths shallower steps itself, and better


def without_depth_steps(rays: np.ndarray, voxel_size: float) -> np.ndarray | None:
    """(N, 3) rays from a depth camera, in random order, with their steps blended. None unless those are deep.

    Such a camera rounds disparity, so a far wall lies on a few planes, each of which would become a flake.
    """
    if (found := depth_steps(rays)) is None:
        return None
    depths, step = found
    if step * np.quantile(depths[:PROBES], 0.95) ** 2 < DEEPEST * voxel_size:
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
