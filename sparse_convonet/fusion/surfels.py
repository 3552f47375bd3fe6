"""Surfels against one depth image, as in point-based fusion (Keller et al. 2013).

A `lens` is fx, fy, cx and cy, and a pose or its inverse is (3, 4).
"""

import numpy as np

from ..compiling import kernel
from ..vectors import Vector, transform
from ..vectors import point as point_at

SPACING = 0.01  # of surfels, where the pixels are finer than that
EDGE = 0.05  # neighbouring pixels whose depths differ by this share show different surfaces
GHOST = 5  # tolerances: the farthest behind a surface that a surfel is taken for its double
SURFEL = np.dtype(
    [
        ("normal", "f4", 3),  # a weighted sum
        ("weight", "f4"),
        ("colour", "f4", 4),  # a weighted sum, and its weight
        ("depth", "f4"),  # in the nearest frame that saw it
        ("frame", "i4"),
        ("votes", "f4"),  # of the frames that saw it, less those of the frames that contradict it
    ]
)
# A frame's measurement of a surfel. The gap is along z, and positive if the surface lies beyond.
MATCH = np.dtype([("row", "i8"), ("gap", "f4"), ("error", "f4"), ("weight", "f4"), ("normal", "f4", 3)])
Lens = tuple[float, float, float, float]


@kernel()
def observe(
    points: np.ndarray,  # (N, 3)
    surfels: np.ndarray,  # (N,)
    spans: np.ndarray,  # (S, 2) the rows to look at
    eyes: np.ndarray,  # (F, 3) of all frames
    depths: np.ndarray,  # (H, W)
    lens: Lens,
    inverse: np.ndarray,
    covered: np.ndarray,  # (H, W) gets the pixels that surfels account for
    matches: np.ndarray,
) -> int:
    """Vote for or against each surfel in view, and return the number of matches."""
    count = 0
    for span in range(len(spans)):
        for row in range(spans[span, 0], spans[span, 1]):
            point = point_at(points, row)
            u, v, z, depth = _look(depths, lens, inverse, point)
            if depth == 0:
                continue
            surfel = surfels[row]
            tolerance = _tolerance(max(z, surfel.depth))
            if abs(depth - z) < tolerance:
                normal, cosine = _normal(depths, lens, inverse, int(u + 0.5), int(v + 0.5))
                if normal[0] * surfel.normal[0] + normal[1] * surfel.normal[1] + normal[2] * surfel.normal[2] < 0:
                    continue  # the other side of something thin
                surfel.votes += 1 / _tolerance(z)
                _cover(covered, depths, lens, u, v, z)
                smooth = _interpolate(depths, u, v)
                if smooth > 0:
                    _record(matches[count], row, smooth - z, tolerance, z, normal, cosine)
                    count += 1
            elif depth > z:
                if _is_clear(depths, lens, u, v, z, z + tolerance):
                    surfel.votes -= 1 / _tolerance(z)
            elif z - depth < GHOST * tolerance:  # hidden, which is suspect if the surface blocks its own ray too
                probe = _towards(point, eyes[surfel.frame], z - depth)
                _, _, ahead, found = _look(depths, lens, inverse, probe)
                if found > 0 and abs(found - ahead) < tolerance / 2:
                    surfel.votes -= 0.5 / _tolerance(z)
    return count


@kernel()
def seed(
    points: np.ndarray,
    surfels: np.ndarray,
    first: int,
    depths: np.ndarray,
    lens: Lens,
    pose: np.ndarray,
    inverse: np.ndarray,
    covered: np.ndarray,
    matches: np.ndarray,
) -> int:
    """New surfels from row `first` on, each with a match, for the pixels that are not covered. Returns their number."""
    row = first
    for v in range(1, depths.shape[0] - 1):
        for u in range(1, depths.shape[1] - 1):
            z = np.float64(depths[v, u])
            if covered[v, u] or z == 0:
                continue
            if _is_flying(depths[v, u - 1], z, depths[v, u + 1]) or _is_flying(depths[v - 1, u], z, depths[v + 1, u]):
                continue
            local = (u - lens[2]) / lens[0] * z, (v - lens[3]) / lens[1] * z, z
            points[row, 0], points[row, 1], points[row, 2] = transform(pose, local)
            surfels[row].depth, surfels[row].votes = np.inf, 1 / _tolerance(z)
            normal, cosine = _normal(depths, lens, inverse, u, v)
            _record(matches[row - first], row, 0.0, 1.0, z, normal, cosine)
            _cover(covered, depths, lens, np.float64(u), np.float64(v), z)
            row += 1
    return row - first


@kernel()
def average(
    points: np.ndarray,
    surfels: np.ndarray,
    matches: np.ndarray,
    gate: float,  # the largest error that counts
    frame: int,
    eyes: np.ndarray,
    inverse: np.ndarray,
    picture: np.ndarray,  # (H', W', 3)
    to_picture: np.ndarray,  # (3, 4) from the camera's coordinates
) -> None:
    """Move each surfel along the frame's ray, to the weighted mean of its measurements."""
    for match in matches:
        if match.error > gate:
            continue
        row, surfel = match.row, surfels[match.row]
        local = transform(inverse, point_at(points, row))
        surfel.weight += match.weight
        for axis in range(3):
            ray = (points[row, axis] - eyes[frame, axis]) / local[2]
            points[row, axis] += ray * match.gap * match.weight / surfel.weight
            surfel.normal[axis] += match.weight * match.normal[axis]
        if local[2] < surfel.depth:
            surfel.depth, surfel.frame = local[2], frame
        x, y, z = transform(to_picture, local)
        if 0 <= x / z + 0.5 < picture.shape[1] and 0 <= y / z + 0.5 < picture.shape[0]:
            surfel.colour[3] += match.weight
            for channel in range(3):
                surfel.colour[channel] += match.weight * picture[int(y / z + 0.5), int(x / z + 0.5), channel]


@kernel()
def _tolerance(z: float) -> float:
    """How far two measurements of a surface may differ: the error of poses, and three deviations of a Kinect."""
    return 0.02 + 0.005 * z + 0.003 * z * z


@kernel()
def _record(match: np.record, row: int, gap: float, tolerance: float, z: float, normal: Vector, cosine: float) -> None:
    match.row, match.gap, match.error = row, gap, abs(gap) / tolerance
    match.weight = (cosine / _tolerance(z)) ** 2
    match.normal[0], match.normal[1], match.normal[2] = normal


@kernel()
def _towards(point: Vector, eye: np.ndarray, length: float) -> Vector:
    x, y, z = eye[0] - point[0], eye[1] - point[1], eye[2] - point[2]
    share = length / np.sqrt(x * x + y * y + z * z)
    return point[0] + share * x, point[1] + share * y, point[2] + share * z


@kernel()
def _look(depths: np.ndarray, lens: Lens, inverse: np.ndarray, point: Vector) -> tuple[float, float, float, float]:
    """A point's u, v and z, and the depth of the nearest pixel, which is zero if it is out of view."""
    x, y, z = transform(inverse, point)
    u, v = lens[0] * x / z + lens[2], lens[1] * y / z + lens[3]
    seen = (z > 0) & (u >= 0) & (u < depths.shape[1] - 1) & (v >= 0) & (v < depths.shape[0] - 1)
    return u, v, z, depths[int(v + 0.5), int(u + 0.5)] if seen else 0.0


@kernel()
def _interpolate(depths: np.ndarray, u: float, v: float) -> float:
    """In inverse depth, which is exact on planes. Zero at an edge or a hole."""
    i, j = int(v), int(u)
    a, b, c, d = depths[i, j], depths[i, j + 1], depths[i + 1, j], depths[i + 1, j + 1]
    if max(a, b, c, d) >= (1 + EDGE) * min(a, b, c, d):
        return 0.0
    s, t = u - j, v - i
    return 1 / ((1 - t) * ((1 - s) / a + s / b) + t * ((1 - s) / c + s / d))


@kernel()
def _normal(depths: np.ndarray, lens: Lens, inverse: np.ndarray, u: int, v: int) -> tuple[Vector, float]:
    """The surface's normal at a pixel, in the world, and its cosine to the ray."""
    z, (height, width) = depths[v, u], depths.shape
    step = int(abs(lens[0]) * _tolerance(z) / z / 2) + 1  # wide enough to see past the noise
    jump = 6 * step * z / abs(lens[0])
    left, right = depths[v, u - step] if u >= step else 0, depths[v, u + step] if u + step < width else 0
    above, below = depths[v - step, u] if v >= step else 0, depths[v + step, u] if v + step < height else 0
    a, b = lens[0] * _slope(left, z, right, jump) / step, lens[1] * _slope(above, z, below, jump) / step
    x, y = (u - lens[2]) / lens[0], (v - lens[3]) / lens[1]
    c = 1 / z - a * x - b * y
    scale = -1 / np.sqrt(a * a + b * b + c * c)
    normal = (
        scale * (inverse[0, 0] * a + inverse[1, 0] * b + inverse[2, 0] * c),
        scale * (inverse[0, 1] * a + inverse[1, 1] * b + inverse[2, 1] * c),
        scale * (inverse[0, 2] * a + inverse[1, 2] * b + inverse[2, 2] * c),
    )
    return normal, -scale / z / np.sqrt(x * x + y * y + 1)


@kernel()
def _slope(before: float, z: float, after: float, jump: float) -> float:
    """Of inverse depth, from those neighbours that lie on the same surface."""
    has_before, has_after = before > 0 and abs(before - z) < jump, after > 0 and abs(after - z) < jump
    return (1 / (after if has_after else z) - 1 / (before if has_before else z)) / (1 + (has_before and has_after))


@kernel()
def _is_flying(before: float, z: float, after: float) -> bool:
    """Whether a pixel hangs between the surfaces of its two neighbours."""
    return 0 < min(before, after) < (1 - EDGE) * z and max(before, after) > (1 + EDGE) * z


@kernel()
def _window(depths: np.ndarray, u: float, v: float, radius: float) -> tuple[int, int, int, int]:
    """The rows, then the columns, from and to, of the pixels within a radius."""
    top, bottom = max(int(v - radius + 1), 0), min(int(v + radius + 1), depths.shape[0])
    return top, bottom, max(int(u - radius + 1), 0), min(int(u + radius + 1), depths.shape[1])


@kernel()
def _cover(covered: np.ndarray, depths: np.ndarray, lens: Lens, u: float, v: float, z: float) -> None:
    top, bottom, left, right = _window(depths, u, v, max(SPACING * abs(lens[0]) / z, 0.99))
    tolerance = 2 * _tolerance(z)
    for i in range(top, bottom):
        for j in range(left, right):
            covered[i, j] |= abs(depths[i, j] - z) < tolerance


@kernel()
def _is_clear(depths: np.ndarray, lens: Lens, u: float, v: float, z: float, beyond: float) -> bool:
    """Whether all the rays about a point pass it. One ray may miss a thin leg, or skim a floor, by a pose's error."""
    top, bottom, left, right = _window(depths, u, v, _tolerance(z) / 2 * abs(lens[0]) / z + 1)
    for i in range(top, bottom):
        for j in range(left, right):
            if 0 < depths[i, j] < beyond:
                return False
    return True
