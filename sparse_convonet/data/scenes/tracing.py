"""The signed distance to a part, and the two things that follow from it: occupancy, and where rays hit."""

import numba
import numpy as np

from ...compiling import kernel
from ..noise import corner_weight, inline, noise_at

# A part's columns. The rows of AXES are its own axes. RELIEF is a height, a frequency and the ratio of octaves.
# A part with a CELL reads row GRID of the grids, and its WALL is the least thickness that it is given.
CENTRE, AXES, HALF, CORNER, BEVEL, WALL, TAPER, RELIEF, GRID, CELL, COLUMNS = 0, 3, 12, 15, 16, 17, 18, 19, 22, 23, 24
TOUCH = 1e-4  # metres from a surface at which a ray has hit it
OCTAVE = 2.7
STEPS = 256  # of a grid's integers in one cell


@inline
def _rounded(u: float, v: float, radius: float) -> float:
    """The distance to a rounded corner, from the distances to its two sides."""
    u, v = u + radius, v + radius
    return np.sqrt(max(u, 0) ** 2 + max(v, 0) ** 2) + min(max(u, v), 0) - radius


@numba.njit(fastmath=True, error_model="numpy")
def _sampled(parts: np.ndarray, grids: np.ndarray, i: int, u: float, v: float, w: float) -> float:
    """A grid's distance at a place in its part's own frame."""
    cell, row = parts[i, CELL], int(parts[i, GRID])
    nx, ny, nz = 2 * parts[i, HALF] / cell, 2 * parts[i, HALF + 1] / cell, 2 * parts[i, HALF + 2] / cell
    u, v, w = u / cell + nx / 2, v / cell + ny / 2, w / cell + nz / 2
    x, y, z = min(max(u, 0), nx - 1e-6), min(max(v, 0), ny - 1e-6), min(max(w, 0), nz - 1e-6)
    total = 0.0
    for corner in range(8):
        a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
        node = ((int(x) + a) * int(ny + 1.5) + int(y) + b) * int(nz + 1.5) + int(z) + c
        total += corner_weight(x - int(x), y - int(y), z - int(z), a, b, c) * grids[row, node]
    return cell * (total / STEPS + max(abs(u - x), abs(v - y), abs(w - z)))


@numba.njit(fastmath=True, error_model="numpy")
def _gridded(parts: np.ndarray, grids: np.ndarray, i: int, u: float, v: float, w: float) -> float:
    """A thin piece grows by what is missing of solid at half the least thickness under its surface."""
    here, half, h = _sampled(parts, grids, i, u, v, w), parts[i, WALL] / 2, parts[i, CELL] / 4
    if not abs(here) < 4 * half:
        return here
    du, dv = _sampled(parts, grids, i, u + h, v, w) - here, _sampled(parts, grids, i, u, v + h, w) - here
    dw = _sampled(parts, grids, i, u, v, w + h) - here
    back = (here + half) / (np.sqrt(du**2 + dv**2 + dw**2) + 1e-12)
    missing = half + _sampled(parts, grids, i, u - back * du, v - back * dv, w - back * dw)
    return here - min(max(missing / 2, 0), half)


@inline
def _distance(parts: np.ndarray, grids: np.ndarray, i: int, x: float, y: float, z: float) -> float:
    dx, dy, dz = x - parts[i, CENTRE], y - parts[i, CENTRE + 1], z - parts[i, CENTRE + 2]
    u = dx * parts[i, AXES] + dy * parts[i, AXES + 1] + dz * parts[i, AXES + 2]
    v = dx * parts[i, AXES + 3] + dy * parts[i, AXES + 4] + dz * parts[i, AXES + 5]
    w = dx * parts[i, AXES + 6] + dy * parts[i, AXES + 7] + dz * parts[i, AXES + 8]
    if parts[i, CELL]:
        return _gridded(parts, grids, i, u, v, w)
    side = _rounded(abs(u) - parts[i, HALF], abs(v) - parts[i, HALF + 1], parts[i, CORNER])
    if parts[i, TAPER]:
        side = (side + parts[i, TAPER] * w) / np.sqrt(1 + parts[i, TAPER] ** 2)
    if parts[i, WALL]:
        side = max(side, -side - parts[i, WALL])
    distance = _rounded(side, abs(w) - parts[i, HALF + 2], parts[i, BEVEL])
    height, frequency = parts[i, RELIEF], parts[i, RELIEF + 1]
    for _ in range(3):
        if height:
            turned = (
                0.6 * x + 0.8 * z,
                0.64 * x + 0.6 * y - 0.48 * z,
                -0.48 * x + 0.8 * y + 0.36 * z,
            )  # hides the period
            distance -= height * noise_at(frequency * turned[0], frequency * turned[1], frequency * turned[2])
            height, frequency = height * parts[i, RELIEF + 2], frequency * OCTAVE
    return distance


@inline
def _stride(parts: np.ndarray, i: int) -> float:
    """The share of its distance that a ray can safely advance. Relief makes that distance too long."""
    finer = OCTAVE * parts[i, RELIEF + 2]
    return 1 / (1 + 1.5 * parts[i, RELIEF] * parts[i, RELIEF + 1] * np.sqrt(1 + finer**2 + finer**4))


@inline
def _gap(boxes: np.ndarray, i: int, x: float, y: float, z: float) -> float:
    below = max(boxes[i, 0, 0] - x, boxes[i, 0, 1] - y, boxes[i, 0, 2] - z)
    return max(below, x - boxes[i, 1, 0], y - boxes[i, 1, 1], z - boxes[i, 1, 2])


@inline
def _span(
    boxes: np.ndarray, i: int, eye: tuple[float, float, float], slowness: tuple[float, float, float]
) -> tuple[float, float]:
    """Where a ray enters and leaves a box."""
    enter, leave = 0.0, 1e9
    for axis in range(3):
        low, high = (boxes[i, 0, axis] - eye[axis]) * slowness[axis], (boxes[i, 1, axis] - eye[axis]) * slowness[axis]
        enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
    return enter, leave


@kernel()
def occupancy(
    parts: np.ndarray,
    part_boxes: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    grids: np.ndarray,
    points: np.ndarray,
    soft: float,
) -> np.ndarray:
    out = np.empty(len(points), np.float32)
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        most = total = 0.0
        for shape in range(len(boxes)):
            if _gap(boxes, shape, x, y, z) < 8 * soft:
                for i in range(starts[shape], starts[shape + 1]):
                    if _gap(part_boxes, i, x, y, z) < 8 * soft:
                        share = 0.5 - 0.5 * np.tanh(_distance(parts, grids, i, x, y, z) / (2 * soft))
                        most, total = max(most, share), total + share
        out[n] = most if most < 0.5 else min(total, 1)  # inside, two touching faces add up to solid
    return out


@kernel()
def cast(
    parts: np.ndarray,
    part_boxes: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    grids: np.ndarray,
    eyes: np.ndarray,
    rays: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sphere tracing, one part at a time and only within its box."""
    depths, normals = np.full(len(rays), np.inf), np.zeros((len(rays), 3))
    for n in range(len(rays)):
        eye, dx, dy, dz = (eyes[n, 0], eyes[n, 1], eyes[n, 2]), rays[n, 0], rays[n, 1], rays[n, 2]
        slowness, nearest, hit = (1 / (dx + 1e-30), 1 / (dy + 1e-30), 1 / (dz + 1e-30)), 1e9, -1
        for shape in range(len(boxes)):
            t, leave = _span(boxes, shape, eye, slowness)
            for i in range(starts[shape], starts[shape + 1] if t < min(leave, nearest) else 0):
                t, leave = _span(part_boxes, i, eye, slowness)
                while t < min(leave, nearest):
                    gap = _distance(parts, grids, i, eye[0] + t * dx, eye[1] + t * dy, eye[2] + t * dz)
                    t += max(gap, -TOUCH) * (_stride(parts, i) if parts[i, RELIEF] else 1)
                    if gap < TOUCH and t < nearest:
                        nearest, hit = t, i
        if hit >= 0:
            x, y, z, h = eye[0] + nearest * dx, eye[1] + nearest * dy, eye[2] + nearest * dz, 1e-6
            here = _distance(parts, grids, hit, x, y, z)
            u, v = _distance(parts, grids, hit, x + h, y, z) - here, _distance(parts, grids, hit, x, y + h, z) - here
            w = _distance(parts, grids, hit, x, y, z + h) - here
            length = np.sqrt(u**2 + v**2 + w**2) + 1e-30
            depths[n], normals[n, 0], normals[n, 1], normals[n, 2] = nearest, u / length, v / length, w / length
    return depths, normals
