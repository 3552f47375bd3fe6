"""Colours spread along a mesh's edges, so they never cross from one side of a wall to the other.

`starts` and `rings` are those of a `MeshIndex`. A vertex's mass is how many points it has, less for far ones.
"""

import numpy as np

from ...compiling import kernel
from .search import MeshIndex

ROUNDS = 6
COPIED_RINGS, NOISE_RINGS = 3, 4  # how many edges far a colour is copied into a gap, and noise is judged
FADING_RINGS = 8, 20  # over which a colour fades, once the surface has turned away from where it was measured
STIFFNESS = 0.3  # the mass with which a neighbour of the same colour pulls, through each of its two faces
EDGE = 5.0  # a step in colour is an edge if it is so many times the usual step around it,
LEAST_STEP = 3.0  # which is never taken for less than this many levels of 255


def diffuse(means: np.ndarray, masses: np.ndarray, index: MeshIndex, average: np.ndarray) -> np.ndarray:
    """From (V, 3) float32 means, colours without gaps or noise. The backs that nobody saw get the (3,) `average`."""
    starts, rings = index.starts, index.rings
    sources, depths = np.arange(len(means), dtype=np.int32), (masses > 0).astype(np.int32)
    _flood(means, sources, depths, starts, rings)
    turned = np.interp(np.einsum("ij,ij->i", index.normals, index.normals[sources]), [0.6, 0.9], [1, 0])
    means += np.where(depths > 0, turned * np.interp(depths, FADING_RINGS, [0, 1]), 1)[:, None] * (average - means)
    logs = np.zeros((len(means), 2), np.float32)
    _sum_steps(logs, means, sources, starts, rings)
    for _ in range(NOISE_RINGS):
        logs = _blurred(logs, starts, rings)
    limits = EDGE * np.exp(logs[:, 0] / logs[:, 1].clip(1e-9))  # a geometric mean: noise raises it, and a line hardly
    colours = means
    for _ in range(ROUNDS):
        colours = _pull(colours, means, masses, limits, starts, rings)
    return colours


@kernel()
def _flood(colours: np.ndarray, sources: np.ndarray, depths: np.ndarray, starts: np.ndarray, rings: np.ndarray) -> None:
    """Colour the vertices outwards from those of depth one. Near ones copy a source; far ones blend."""
    queue, end = np.empty(len(depths), np.int32), 0
    for vertex in range(len(depths)):
        if depths[vertex]:
            queue[end], end = vertex, end + 1
    for position in range(len(queue)):
        if position == end:
            break
        vertex, count = queue[position], 0
        for row in range(starts[vertex], starts[vertex + 1]):
            for other in (rings[row, 0], rings[row, 1]):
                if not depths[other]:
                    depths[other], queue[end], end = depths[vertex] + 1, other, end + 1
                elif depths[other] < depths[vertex] and (not count or depths[other] > COPIED_RINGS):
                    count += 1
                    sources[vertex] = sources[other]
                    for channel in range(3):
                        colours[vertex, channel] += (colours[other, channel] - colours[vertex, channel]) / count


@kernel()
def _sum_steps(
    logs: np.ndarray, colours: np.ndarray, sources: np.ndarray, starts: np.ndarray, rings: np.ndarray
) -> None:
    """Add up, in (V, 2), the logarithms of the steps to neighbours of another source, and their number."""
    for vertex in range(len(colours)):
        for row in range(starts[vertex], starts[vertex + 1]):
            if sources[rings[row, 0]] != sources[vertex]:
                logs[vertex, 0] += np.log(LEAST_STEP**2 + _squared_step(colours, vertex, rings[row, 0])) / 2
                logs[vertex, 1] += 1


@kernel()
def _blurred(values: np.ndarray, starts: np.ndarray, rings: np.ndarray) -> np.ndarray:
    """The sums of (V, 2) values over each vertex's neighbours."""
    out = np.zeros_like(values)
    for vertex in range(len(values)):
        for row in range(starts[vertex], starts[vertex + 1]):
            out[vertex, 0] += values[rings[row, 0], 0]
            out[vertex, 1] += values[rings[row, 0], 1]
    return out


@kernel(fastmath={"reassoc", "contract", "arcp"})
def _pull(
    colours: np.ndarray,
    means: np.ndarray,
    masses: np.ndarray,
    limits: np.ndarray,
    starts: np.ndarray,
    rings: np.ndarray,
) -> np.ndarray:
    """Each vertex between its own mean and its neighbours' colours, which count by Tukey's weight of their step."""
    out = means.copy()
    for vertex in range(len(colours)):
        total, red, green, blue = masses[vertex] + 1e-6, 0.0, 0.0, 0.0
        for row in range(starts[vertex], starts[vertex + 1]):
            for other in (rings[row, 0], rings[row, 1]):
                weight = STIFFNESS * max(1 - _squared_step(colours, vertex, other) / limits[vertex] ** 2, 0) ** 2
                total += weight
                red += weight * (colours[other, 0] - means[vertex, 0])
                green += weight * (colours[other, 1] - means[vertex, 1])
                blue += weight * (colours[other, 2] - means[vertex, 2])
        out[vertex, 0] += red / total
        out[vertex, 1] += green / total
        out[vertex, 2] += blue / total
    return out


@kernel()
def _squared_step(colours: np.ndarray, a: int, b: int) -> float:
    """The mean over the channels."""
    red, green, blue = colours[a, 0] - colours[b, 0], colours[a, 1] - colours[b, 1], colours[a, 2] - colours[b, 2]
    return (red * red + green * green + blue * blue) / 3
