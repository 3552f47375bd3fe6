"""How far a mesh is from the truth."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from trimesh import Trimesh
from trimesh.sample import sample_surface

from ..io import Cloud

WALL_MARGIN = 0.007  # of the unit cube, around the true samples
THRESHOLD_METRES = 0.02
PER_SQUARE_METRE, MOST_SAMPLES = 10_000, 5_000_000


@dataclass(frozen=True)
class Protocol:
    threshold: float  # the distance within which a sample counts for the F-score
    chamfer_scale: float = 1
    remove_wall: bool = False  # leave out the backs of walls and floors, of which the truth has no samples
    samples: int = 100_000

    @classmethod
    def paper(cls, rooms: bool) -> "Protocol":
        """For scenes in the unit cube."""
        return cls(threshold=0.01, chamfer_scale=10, remove_wall=rooms)

    @classmethod
    def in_metres(cls, area: float, metres: float = 1) -> "Protocol":
        """For a surface of that area, with `metres` to a unit. A fixed number of samples would lie too far apart."""
        samples = np.clip(PER_SQUARE_METRE * area * metres**2, cls.samples, MOST_SAMPLES)
        return cls(THRESHOLD_METRES / metres, chamfer_scale=metres, samples=int(samples))


def surface_metrics(mesh: Trimesh, truth: Trimesh | Cloud, protocol: Protocol) -> dict[str, float]:
    """`chamfer_l1` and its halves, `f_score` and its halves and, if the truth has normals, `normal_consistency`.

    Accuracy and precision go from the mesh to the truth; completeness and recall, the other way. No mesh at all is
    as far off as the truth is wide.
    """
    true = truth if isinstance(truth, Cloud) else sample(truth, protocol.samples, seed=1)
    made = _without_walls(mesh, true, protocol.samples) if protocol.remove_wall else sample(mesh, protocol.samples)
    if len(made):
        (accuracy, forth), (completeness, back) = _nearest(made, true), _nearest(true, made)
    else:
        accuracy = completeness = np.array([np.linalg.norm(np.ptp(true.points, axis=0))])
        forth = back = 0.0
    precision, recall = (float(np.mean(gaps <= protocol.threshold)) for gaps in (accuracy, completeness))
    halves = [protocol.chamfer_scale * float(gaps.mean()) for gaps in (accuracy, completeness)]
    return {
        "chamfer_l1": sum(halves) / 2,
        **({} if true.normals is None else {"normal_consistency": (forth + back) / 2}),
        "f_score": 2 * precision * recall / (precision + recall or 1),
        "accuracy": halves[0],
        "completeness": halves[1],
        "precision": precision,
        "recall": recall,
    }


def sample(mesh: Trimesh, count: int, seed: int = 0) -> Cloud:
    """Points spread evenly over a mesh, with their triangles' normals."""
    if not len(mesh.faces) or not mesh.area > 0:
        return Cloud(np.empty((0, 3)), np.empty((0, 3)))
    points, faces = sample_surface(mesh, count, seed=seed)[:2]
    return Cloud(np.asarray(points), mesh.face_normals[faces])


def _without_walls(mesh: Trimesh, truth: Cloud, count: int) -> Cloud:
    """The paper's rule for Y-up rooms: of twice the samples, draw from those over the floor and between the walls."""
    made = sample(mesh, 2 * count)
    low, high = truth.points.min(0) - WALL_MARGIN, truth.points.max(0) + np.array([WALL_MARGIN, np.inf, WALL_MARGIN])
    kept = np.flatnonzero(((made.points >= low) & (made.points <= high)).all(1))
    return made[np.random.default_rng(0).choice(kept, count) if len(kept) else kept]


def _nearest(source: Cloud, target: Cloud) -> tuple[np.ndarray, float]:
    """The (N,) distances to the nearest target points, and the mean absolute cosine between their normals."""
    distances, rows = KDTree(target.points, 128, compact_nodes=False, balanced_tree=False).query(source.points)
    if source.normals is None or target.normals is None:
        return distances, 0.0
    ours, theirs = source.normals.astype(float), target.normals[rows].astype(float)
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    known = np.isfinite(lengths) & (lengths > 0)
    return distances, float((np.abs((ours * theirs).sum(1))[known] / lengths[known]).sum() / max(known.sum(), 1))
