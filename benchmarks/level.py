"""The angle between the estimated up and the floor's normal, for bare points as they lie and in random poses.

python benchmarks/level.py SCAN... --up z [--poses 20]

`--up` need only be within 40 degrees: RANSAC finds the floor from it, and the estimator is not told it.
Every other pose is also moved off its origin, and has a tenth of the points.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from trimesh import unitize

from sparse_convonet.io import read_cloud, up_direction, up_vector

CELLS, SAMPLE, TRIALS = 200, 10_000, 3000


def floor_normal(points, rough, rng):
    """Of the largest plane that is roughly level and has next to nothing under it."""
    cell = np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0).max() / CELLS
    even = rng.permutation(points[np.unique(points // cell, axis=0, return_index=True)[1]])[:SAMPLE]
    corners = rng.choice(even[even @ rough < np.quantile(even @ rough, 0.4)], (TRIALS, 3))
    normals = unitize(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    normals *= np.sign(normals @ rough)[:, None]
    heights = even @ normals.T - (normals * corners[:, 0]).sum(1)
    floors = (normals @ rough > 0.75) & ((heights < -5 * cell).mean(0) < 0.03)
    height = heights[:, ((abs(heights) < cell).sum(0) * floors).argmax()]
    for _ in range(10):
        floor = even[abs(height) < cell]
        normal = np.linalg.eigh(np.cov(floor.T))[1][:, 0]
        height = (even - floor.mean(0)) @ normal
    return normal * np.sign(normal @ rough)


def posed(points, moved, rng):
    turn = Rotation.random(rng=rng)
    if moved:
        points = rng.choice(points, len(points) // 10, replace=False) + 3 * points.std() * rng.normal(size=3)
    return turn.inv().apply(up_direction(turn.apply(points)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="+", type=Path)
    parser.add_argument("--up", type=up_vector, required=True)
    parser.add_argument("--poses", type=int, default=20)
    arguments = parser.parse_args()
    print("| scan | as it lies, degrees | posed: median | worst | within 2 degrees |\n| --- | --- | --- | --- | --- |")
    for path in arguments.scans:
        points, rng = read_cloud(path).points, np.random.default_rng(0)
        floor = floor_normal(points, arguments.up, rng)
        ups = [up_direction(points), *(posed(points, number % 2, rng) for number in range(arguments.poses))]
        own, *errors = np.degrees(np.arccos(np.clip(ups @ floor, -1, 1)))
        within = f"{np.less(errors, 2).sum()} of {len(errors)}"
        print(f"| {path.stem} | {own:.1f} | {np.median(errors):.1f} | {max(errors):.1f} | {within} |", flush=True)
