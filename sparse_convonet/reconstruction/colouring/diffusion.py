"""Colours spread along a mesh's edges, so they never cross from one side of a wall to the other.

`starts` and `rings` are those of a `MeshIndex`. A vertex's mass is how many points it has, less for far ones.
"""

import numpy as np

from ...compiling import kernel

RELAXING, SMOOTHING = 8, 4  # rounds
STIFFNESS = 0.5  # the mass with which a neighbour of the same colour pulls, through each of its two faces
LEAST_EDGE = 12.0  # levels of 255: a smaller step is never taken for an edge,
EDGE = 4.0  # nor is one of fewer times the mean step around it


def diffuse(colours: np.ndarray, masses: np.ndarray, starts: np.ndarray, rings: np.ndarray) -> np.ndarray:
    """From (V, 3) float32 means, colours without gaps or noise. A piece of the mesh with no mass keeps its own."""
    _flood(colours, masses > 0, starts, rings)
    held, no_limits = np.where(masses > 0, np.float32(1e9), np.float32(0)), np.full_like(masses, np.inf)
    for _ in range(RELAXING):
        colours = _pull(colours, colours, held, no_limits, starts, rings)
    limits, smooth = LEAST_EDGE + EDGE * _mean_steps(colours, starts, rings), colours
    for _ in range(SMOOTHING):
        smooth = _pull(smooth, colours, masses, limits, starts, rings)
    return smooth


@kernel()
def _flood(colours: np.ndarray, known: np.ndarray, starts: np.ndarray, rings: np.ndarray) -> None:
    """Outwards from the known vertices, give each of the others the mean of its known neighbours."""
    queue, queued, end = np.empty(len(known), np.int32), known.copy(), 0
    for vertex in range(len(known)):
        if known[vertex]:
            queue[end], end = vertex, end + 1
    for position in range(len(queue)):
        if position == end:
            break
        vertex, count = queue[position], 0
        for row in range(starts[vertex], starts[vertex + 1]):
            for other in (rings[row, 0], rings[row, 1]):
                if not queued[other]:
                    queued[other], queue[end], end = True, other, end + 1
                elif known[other] and not known[vertex]:
                    count += 1
                    for channel in range(3):
                        colours[vertex, channel] += (colours[other, channel] - colours[vertex, channel]) / count
        known[vertex] = True


@kernel()
def _mean_steps(colours: np.ndarray, starts: np.ndarray, rings: np.ndarray) -> np.ndarray:
    """(V,) mean steps in colour within a few edges. Noise raises them far more than a lone edge does."""
    steps = np.zeros(len(colours), np.float32)
    for turn in range(4):
        last = steps.copy()
        for vertex in range(len(colours)):
            total = 0.0
            for other in rings[starts[vertex] : starts[vertex + 1], 0]:
                total += last[other] if turn else np.sqrt(_squared_step(colours, vertex, other))
            steps[vertex] = total / max(starts[vertex + 1] - starts[vertex], 1)
    return steps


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
        if total > 1e8:
            continue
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
