"""Intersection over union, by containment in the mesh."""

import numpy as np
from trimesh import Trimesh

from ..data.containment import inside_closed

SAMPLES = 1_000_000


def iou(mesh: Trimesh, queries: np.ndarray, occupied: np.ndarray) -> float:
    """Against the (Q,) true occupancies of (Q, 3) uniform queries."""
    solid = inside_closed(mesh.triangles, queries)
    return float((solid & occupied).sum() / max((solid | occupied).sum(), 1))


def mesh_iou(mesh: Trimesh, truth: Trimesh) -> float:
    corners = np.vstack([mesh.bounds, truth.bounds])
    queries = np.random.default_rng(0).uniform(corners.min(0), corners.max(0), (SAMPLES, 3))
    return iou(mesh, queries, inside_closed(truth.triangles, queries))
