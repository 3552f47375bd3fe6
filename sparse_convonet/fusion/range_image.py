"""What a sweep says about the points of others."""

import numpy as np

from ..compiling import kernel
from ..vectors import transform

ROWS, COLUMNS = 512, 1024  # over all directions
SPREAD = 2  # columns to either side that a return fills, so that a ring has no gaps
REACH = 20  # rows to the next ring, which may be a few degrees away
HIT, MISS = 0.04, 0.025  # how near to a point a ray must come, to vote for it and against it
FAR = 40.0  # beyond this, poses are too rough for that


@kernel()
def vote(points: np.ndarray, votes: np.ndarray, chosen: np.ndarray, returns: np.ndarray, inverse: np.ndarray) -> None:
    """For the `chosen` rows of (N, 3) points that the sweep's (M, 3) returns hit, and against those that they pass."""
    ranges, rays = _images(returns)
    for n in chosen:
        x, y, z = transform(inverse, (points[n, 0], points[n, 1], points[n, 2]))
        distance = np.sqrt(x * x + y * y + z * z)
        if not 0 < distance < FAR:
            continue
        (i, j), tolerance = _pixel(x, y, z, distance), 0.1 + 0.01 * distance
        rows, nearest, found = int(min(HIT / distance * ROWS / 2 + 1, REACH)), HIT**2, 0.0
        for row in range(max(i - rows, 0), min(i + rows + 1, ROWS)):
            aside = distance**2 - (rays[row, j, 0] * x + rays[row, j, 1] * y + rays[row, j, 2] * z) ** 2
            if aside < nearest:
                nearest, found = aside, ranges[row, j]
        if found > distance + tolerance:
            votes[n] -= nearest < MISS**2 and _is_clear(ranges, i, j, distance + tolerance)
        elif found > max(distance - tolerance, 0):
            votes[n] += 1


@kernel()
def _images(returns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the least range about it and the direction of the nearest ray. Zeros where there is none."""
    ranges, rays = np.zeros((ROWS, COLUMNS), np.float32), np.zeros((ROWS, COLUMNS, 3))
    offsets = np.full((ROWS, COLUMNS), SPREAD + 1, np.int8)
    for n in range(len(returns)):
        x, y, z = returns[n, 0], returns[n, 1], returns[n, 2]
        distance = np.sqrt(x * x + y * y + z * z)
        if not 0 < distance < np.inf:
            continue
        i, middle = _pixel(x, y, z, distance)
        for offset in range(-SPREAD, SPREAD + 1):
            j = (middle + offset) % COLUMNS
            if ranges[i, j] == 0 or distance < ranges[i, j]:
                ranges[i, j] = distance
            if abs(offset) < offsets[i, j]:
                offsets[i, j] = abs(offset)
                rays[i, j, 0], rays[i, j, 1], rays[i, j, 2] = x / distance, y / distance, z / distance
    return ranges, rays


@kernel()
def _pixel(x: float, y: float, z: float, distance: float) -> tuple[int, int]:
    """By the sine of the elevation, and by the way around a square in place of the azimuth, as both are quick."""
    around = 1 - x / (abs(x) + abs(y) + 1e-30)
    column = int((around if y >= 0 else 4 - around) * COLUMNS / 4)
    return min(int((z / distance + 1) * ROWS / 2), ROWS - 1), column % COLUMNS


@kernel()
def _is_clear(ranges: np.ndarray, i: int, j: int, beyond: float) -> bool:
    """Whether the rings above and below a point both pass it. One alone may skim the ground."""
    for way in (-1, 1):
        row = i + way
        while 0 <= row < ROWS and abs(row - i) < REACH and ranges[row, j] == 0:
            row += way
        if not (0 <= row < ROWS and ranges[row, j] > beyond):
            return False
    return True
