"""Whether a cloud's origin is where its sensor stood. Files seldom say so, and often seem to when it is not."""

import numpy as np
from scipy.spatial import KDTree

MIN_POINTS, MAX_POINTS, PROBES = 1000, 100_000, 3000
MAX_LAYERED = 0.06  # the share of neighbouring rays that may end at different depths, as they do across an outline
MIN_DEPTH = 0.2  # the deviation of log range below which the spacing of rays says nothing
SLOPES = (-0.2, 0.6)  # of log angle between rays over log range: 0 for a sensor, -1 for evenly spread points


def directions_to_sensor(points: np.ndarray, claimed: bool = False) -> np.ndarray | None:
    """(N, 3) unit vectors from (N, 3) points to the origin, if the points look as if they were scanned from there.

    Then nothing lies behind anything else, and the angle between rays is the same near and far, which tells a scanned
    room from an object centred on the origin. A sensor that the file has `claimed` need only pass the first test.
    """
    ranges = np.linalg.norm(points, axis=1)
    usable = np.flatnonzero((ranges > 0) & np.isfinite(ranges))
    plausible = claimed
    if len(usable) >= MIN_POINTS:
        rows = np.random.default_rng(0).choice(usable, min(len(usable), MAX_POINTS), replace=False)
        rays, depths = points[rows] / ranges[rows, None], np.log(ranges[rows])
        angles, nearest = KDTree(rays, balanced_tree=False).query(rays[:PROBES], 7)
        layered = np.mean(np.abs(depths[nearest[:, 1:4]] - depths[:PROBES, None]) > 0.1)
        if claimed:
            plausible = layered < 2 * MAX_LAYERED
        elif layered < MAX_LAYERED and depths.std() > MIN_DEPTH:
            plausible = SLOPES[0] < np.polyfit(depths[:PROBES], np.log(angles[:, -1] + 1e-6), 1)[0] < SLOPES[1]
    return -points / ranges.clip(min=1e-30)[:, None] if plausible else None
