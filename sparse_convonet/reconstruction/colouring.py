"""A mesh's colours, from its scan."""

from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import KDTree

from ..budget import reserve

SLAB = 4_000_000  # points: a larger scan is taken slab by slab, so that no tree is large


def nearest_values(
    points: np.ndarray, values: np.ndarray, queries: np.ndarray, reach: float, units: np.ndarray | None = None
) -> np.ndarray:
    """For each of (M, 3) queries, the value of the nearest of (N, 3) points. That is exact if it is within `reach`."""
    if units is not None:
        reserve(points.nbytes + queries.nbytes, "colouring the mesh")
        points, queries = points * units, queries * units
    sample = queries[:: len(queries) // 10_000 + 1]
    axis, count = sample.std(0).argmax(), len(points) // SLAB + 1
    cuts = [-np.inf, *np.quantile(sample[:, axis], np.arange(1, count) / count), np.inf]
    out, finite = np.zeros((len(queries), *values.shape[1:]), values.dtype), np.isfinite(points).all(1)
    for low, high in pairwise(cuts):
        near = np.flatnonzero(finite & (points[:, axis] >= low - reach) & (points[:, axis] <= high + reach))
        own = np.flatnonzero((queries[:, axis] >= low) & (queries[:, axis] < high))
        if len(near):
            tree = KDTree(points.take(near, axis=0), balanced_tree=False, compact_nodes=False)
            out[own] = values[near[tree.query(queries.take(own, axis=0), workers=torch.get_num_threads())[1]]]
    return out
