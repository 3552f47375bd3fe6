"""What a scan itself says about the side of the air. Where it says nothing, the compass guesses."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from ..io.sensor import is_seen_from_origin
from .order import by_parts
from .patches import Survey
from .station import find_station

MAX_CLASHES = 0.04  # the share of neighbours whose directions may oppose each other, as they do across a thin board
SAMPLE, PROBES = 100_000, 3000
Sides = Callable[[np.ndarray], np.ndarray]  # (M,) rows to (M, 3) unit vectors into the air, zero where unknown


def find_sides(xyz: np.ndarray, hints: np.ndarray | None, rows: np.ndarray, survey: Survey) -> Sides | None:
    """From (N, 3) points, the (N, 3) directions that they came with, and their `rows` in random order."""
    if hints is not None:
        known = rows[by_parts(lambda part: _unit(part).any(1), hints)[rows]][: SAMPLE // 2]
        if len(known) > 1 and not _are_placeholders(xyz[known], _unit(hints[known])):
            return lambda some: _unit(hints.take(some, axis=0))
    sample = xyz.take(rows[:SAMPLE], axis=0)
    if is_seen_from_origin(sample):
        return lambda some: _unit(-xyz.take(some, axis=0))
    if (station := find_station(survey)) is not None and is_seen_from_origin(sample - station, claimed=True):
        return lambda some: _unit(station - xyz.take(some, axis=0))
    return None


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=float))[:, None]
    return np.divide(vectors, lengths, out=np.zeros(vectors.shape), where=np.isfinite(lengths) & (lengths > 0))


def _are_placeholders(points: np.ndarray, directions: np.ndarray) -> bool:
    """One value for a cloud that is not flat, or normals that were estimated and never oriented."""
    if not np.ptp(directions, axis=0).any():
        return bool((points @ directions[0]).std() > 0.1 * points.std(0).max())
    nearest = KDTree(points, balanced_tree=False).query(points[:PROBES], [2])[1][:, 0]
    return bool(np.mean((directions[:PROBES] * directions[nearest]).sum(1) < -0.8) > MAX_CLASHES)
