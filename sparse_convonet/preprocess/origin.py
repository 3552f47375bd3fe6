"""Whether a cloud's origin is where its sensor stood. Files seldom say so, and often seem to when it is not."""

import numpy as np
from scipy.spatial import KDTree

MIN_POINTS, MAX_POINTS, PROBES = 1000, 100_000, 3000
MAX_LAYERED = 0.06  # the share of neighbouring rays that may end at different depths, as they do across an outline
MIN_DEPTH = 0.2  # the deviation of log range below which the spacing of rays says nothing
STRAYS = 0.002  # the share of points, at either end of the range, that do not count towards that
SLOPES = (-0.2, 0.6)  # of log angle between rays over log range: 0 for a sensor, -1 for evenly spread points


def is_seen_from_origin(points: np.ndarray, claimed: bool = False, origin: np.ndarray | float = 0) -> bool:
    """Whether (N, 3) points look as if they were scanned from the origin.

    Then nothing lies behind anything else, and the angle between rays is the same near and far, which tells a scanned
    room from an object centred on the origin. A sensor that the file has `claimed` need only pass the first test.
    """
    points = points[np.random.default_rng(0).choice(len(points), min(len(points), MAX_POINTS), replace=False)] - origin
    ranges = np.sqrt(np.einsum("ij,ij->i", points, points))
    usable = (ranges > 0) & np.isfinite(ranges)
    if usable.sum() < MIN_POINTS:
        return claimed
    rays, depths = points[usable] / ranges[usable, None], np.log(ranges[usable])
    if not claimed and depths.clip(*np.quantile(depths, [STRAYS, 1 - STRAYS])).std() <= MIN_DEPTH:
        return False
    # Among fewer rays more outlines pass between neighbours, by the square root. So a few can rule most scans out.
    for count in (len(rays) // 10, len(rays)):
        probes = min(count // 3, PROBES)
        angles, nearest = KDTree(rays[:count], 32, balanced_tree=False, compact_nodes=False).query(rays[:probes], 7)
        layered = np.mean(np.abs(depths[nearest[:, 1:4]] - depths[:probes, None]) > 0.1)
        if layered >= (1 + claimed) * MAX_LAYERED * (1 if count == len(rays) else 4):
            return False
    return claimed or SLOPES[0] < np.polyfit(depths[:probes], np.log(angles[:, -1] + 1e-6), 1)[0] < SLOPES[1]
