"""A validation set of simulated scans: every kind of scene with each of its scanners, meshed as a user's scan is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from trimesh import Trimesh

from ..data import Room, Scan
from ..data.catalogue import KINDS, scan_a
from ..data.sensors.scan import cells
from ..models import Field
from .metrics import sample

SEED, RAYS = (1, 1), 200_000  # an odd number begins the seed of held-out data
HELD_OUT = 0.2  # of a scan's points, whose true places test the mesh's recall
SAMPLES = 200_000
FAR = 10  # tolerances


@dataclass(frozen=True)
class Case:
    scene: str
    scanner: str
    room: Room
    given: Scan
    held_out: Scan

    @property
    def tolerance(self) -> float:
        """About the scan's noise, or half its spacing."""
        spacing = np.median(KDTree(self.given.surface).query(self.given.surface[:2000], [16])[0]) * np.sqrt(np.pi / 16)
        heights = np.einsum("ij,ij->i", self.given.errors, self.given.normals)
        return float(np.hypot(spacing / 2, 1.5 * np.median(abs(heights))))

    def scores(self, mesh: Trimesh) -> dict[str, float]:
        """The F-score and its halves at the tolerance, and the share of the recalled surface that faces the air."""
        made, tolerance = sample(mesh, SAMPLES), self.tolerance
        assert made.normals is not None
        true = self.held_out[np.unique(cells(self.held_out.surface, 2 * tolerance), return_index=True)[1]]
        gaps, nearest = KDTree(made.points).query(true.surface)
        heights = np.einsum("ij,ij->i", true.surface - made.points[nearest], made.normals[nearest])
        found = (abs(heights) < tolerance) & (gaps < tolerance + 2 * np.sqrt(mesh.area / SAMPLES))
        facing = np.einsum("ij,ij->i", true.normals, made.normals[nearest])[found] > 0

        some = made[: SAMPLES // 10]
        ways = made.normals[: len(some)], -made.normals[: len(some)]
        reach = np.array([self.room.scene.cast(some.points + tolerance * way, -way)[0] for way in ways])
        precision, recall = float(((reach > 0) & (reach < 2 * tolerance)).any(0).mean()), float(found.mean())
        f_score = 2 * precision * recall / (precision + recall or 1)
        return {
            "f_score": f_score,
            "precision": precision,
            "recall": recall,
            "facing": facing.sum() / max(len(facing), 1),
        }

    def far_field(self, field: Field) -> float:
        """The share of places in the scan's box, farther than FAR from its points, that are rightly solid or air."""
        low, high = self.given.surface.min(0), self.given.surface.max(0)
        places = np.random.default_rng(0).uniform(low, high, (SAMPLES // 10, 3))
        places = places[KDTree(self.given.points).query(places, distance_upper_bound=FAR * self.tolerance)[0] == np.inf]
        right = (field.occupancy(places) > 0.5) == (self.room.scene.occupancy(places) > 0.5)
        return float(right.mean()) if len(places) else np.nan


def cases() -> Iterator[Case]:
    pairs = [(make, scanner) for make, (_, scanners) in KINDS.items() for scanner in scanners]
    for number, (make, scanner) in enumerate(pairs):
        room, scan = scan_a(np.random.default_rng([*SEED, number]), make, scanner, RAYS, meshes=None)
        given, held_out = np.split(np.arange(len(scan)), [int((1 - HELD_OUT) * len(scan))])
        yield Case(make.__name__.removeprefix("generate_"), scanner.__name__, room, scan[given], scan[held_out])
