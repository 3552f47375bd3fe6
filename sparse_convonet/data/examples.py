"""One training example from a scan: a pose, and ever finer and smaller crops around one spot, with their labels."""

from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ..models import Batch, Crop, SparseConfig
from ..models.sparse.planes import RESOLUTION
from ..sparse import Points
from .draws import log_uniform
from .labels import Ball, Truth
from .sensors.scan import Scan, cells, lengths

SHARES = (1, 0.55, 0.35, 0.25)  # of a crop's area and queries, by pass from the finest
BLOCK = 4  # voxels, in which area is counted
PER_VOXEL = 30  # the most points that a crop keeps, on average
CONTEXT = 100_000  # points of the whole scan, for the normals' orientation
MOST_CELLS = 5000  # that the orientation network is shown


class Subject(Protocol):
    """What a scan is of."""

    @property
    def finest(self) -> float:
        """The voxel size below which it has nothing more to teach."""

    @property
    def axes(self) -> np.ndarray:
        """(3, 3) as columns: those along which preprocessing lays the scan's grid."""

    def directions(self, rng: Generator, scan: Scan) -> np.ndarray:
        """(N, 3) what the scan says about the side of the air, or zeros."""

    def surroundings(self, rng: Generator, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        """The (N, 3) points and normals that the orientation network learns from."""

    def label(self, rng: Generator, scan: Scan, ball: Ball, voxel: float, count: int, first: bool) -> Truth:
        """For the points in a ball. The `first` pass answers everywhere, and the others only near their points."""


def make_example(
    rng: Generator, subject: Subject, scan: Scan, typical: float, model: SparseConfig, area: int, queries: int
) -> Batch:
    """`typical` is the voxel size that suits most of the scan, and the finest crop has about `area` square voxels."""
    spot, passes = _choose_spot(rng, scan, typical), min(model.most_passes, len(SHARES))
    distances = lengths(scan.points - scan.points[spot])
    voxel, centre = _choose_voxel(rng, subject, scan, distances, typical), scan.points[spot]
    rotation, first = subject.axes @ random_pose(rng), voxel * 2 ** (passes - 1)
    middle = (
        RESOLUTION * model.plane_pixel * rng.normal(0.5, rng.choice([0.08, 0.3], p=[0.85, 0.15]), 3)
    )  # of the planes
    origin = centre - first * middle @ rotation.T
    directions = subject.directions(rng, scan) @ rotation

    def placed(xyz: np.ndarray, size: float) -> Points:
        return Points.of(as_tensor((xyz - origin) @ (rotation / size)))

    crops: list[Crop] = []
    for level in reversed(range(passes)):
        size, share = voxel * 2**level, SHARES[level]
        rows, radius = _crop(scan, distances, size, area * share * log_uniform(rng, 0.6, 1.5))
        truth = subject.label(rng, scan[rows], (centre, radius), size, int(queries * share), first=not crops)
        places = (placed(xyz, size) for xyz in (scan[rows].points, truth.surface, truth.queries, truth.probes))
        points, surface, spots, probes = places
        crops.append(
            Crop(
                points=points,
                directions=as_tensor(directions[rows]),
                surface=surface,
                queries=spots,
                facing=as_tensor(truth.facing @ rotation),
                labels=as_tensor(truth.labels),
                probes=probes,
                probe_normals=as_tensor(truth.probe_normals @ rotation),
                exact=as_tensor(truth.exact),
            )
        )

    size = typical * log_uniform(rng, 0.6, 1.5)
    context, normals = _context(rng, subject, scan, centre, size * model.compass_cell)
    whole = placed(context, size).xyz
    shift = as_tensor(rng.normal(0, 10, (1, 3))) - whole[:2000].median(0).values
    return Batch(
        Points.of(whole + shift),
        as_tensor(normals @ rotation),
        torch.tensor([first / size]).float(),
        shift,
        tuple(crops),
    )


def _choose_spot(rng: Generator, scan: Scan, typical: float) -> int:
    """A row, by a compromise between area and points, that favours detail over bare walls."""
    some = scan[np.arange(min(len(scan), 20_000))]
    _, rows, counts = np.unique(cells(some.surface, 6 * typical), return_inverse=True, return_counts=True)
    flatness = np.sqrt(sum(np.bincount(rows, axis) ** 2 for axis in some.normals.T)) / counts
    errors = lengths(some.errors)
    odds = ((1 + 7 * (flatness < 0.9)) / np.sqrt(counts))[rows] * (errors <= 2 * np.quantile(errors, 0.95)) + 1e-9
    return int(rng.choice(len(rows), p=odds / odds.sum()))


def _choose_voxel(rng: Generator, subject: Subject, scan: Scan, distances: np.ndarray, typical: float) -> float:
    """Around the size that the points near the spot support, and often too fine, so that the model learns to stop.

    Noise that neighbouring points share hides from small patches, so the typical voxel can be far too fine.
    """
    nearest = np.argpartition(distances, 200)[:200]
    spacing, near = np.sort(distances[nearest])[60] * np.sqrt(np.pi / 60), scan[nearest]
    noise = 1.5 * np.median(abs(np.einsum("ij,ij->i", near.errors, near.normals)))
    supported = max(np.hypot(0.65 * spacing, 2 * noise), subject.finest)
    if rng.random() < 0.5:
        supported = min(supported, max(typical, 0.65 * spacing, 0.5 * noise))
    return float(min(supported * log_uniform(rng, 0.45, 1.9), np.quantile(distances[:2000], 0.9) / 25))


def _crop(scan: Scan, distances: np.ndarray, voxel: float, area: float) -> tuple[np.ndarray, float]:
    """The rows in a ball that holds about `area` square voxels of scanned surface, and its radius."""
    near = np.flatnonzero(distances < 1.5 * np.sqrt(area) * voxel)
    some = near[:40_000]
    blocks = np.sort(distances[some[np.unique(cells(scan[some].points, BLOCK * voxel), return_index=True)[1]]])
    count = int(area / BLOCK**2) + 1
    radius = max(blocks[count], 6 * voxel) if count < len(blocks) else 1.5 * np.sqrt(area) * voxel
    return near[distances[near] < radius][: int(PER_VOXEL * area)], float(radius)


def _context(
    rng: Generator, subject: Subject, scan: Scan, centre: np.ndarray, cell: float
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points of the whole scan, or of as much as is affordable around the centre, and their normals."""
    points, normals = subject.surroundings(rng, scan[np.arange(min(len(scan), CONTEXT))])
    distances = lengths(points - centre)
    by_cell = np.sort(distances[::2][np.unique(cells(points[::2], cell), return_index=True)[1]])
    kept = distances <= (by_cell[MOST_CELLS] if len(by_cell) > MOST_CELLS else np.inf)
    return points[kept], normals[kept]


def random_pose(rng: Generator) -> np.ndarray:
    """A (3, 3) rotation or reflection for row vectors. Scans are aligned first, so most stand square and upright."""
    kind, angles = rng.random(), rng.integers(4, size=3) * np.pi / 2
    if kind < 0.75:
        angles = angles * (1, 0, 0) if kind < 0.62 else np.array([rng.uniform(0, 7), 0, 0])
    wobble = rng.normal(0, rng.choice([0.002, 0.02]) if kind < 0.9 else 9, 3)
    rotation = Rotation.from_euler("zxz", angles) * Rotation.from_rotvec(wobble)
    return (rotation.as_matrix() * (rng.choice([-1, 1]), 1, 1)).T.astype(np.float32)


def as_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32))
