"""Which way is up. Few files say, but a room shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..budget import reserve
from ..errors import InputError

if TYPE_CHECKING:
    from trimesh import Trimesh

Up = Literal["x", "y", "z", "-x", "-y", "-z"]
UPS: tuple[Up, ...] = get_args(Up)
HABITS: dict[Up, float] = {"z": 0, "y": -0.3, "-y": -1, "-z": -8, "x": -6, "-x": -6}  # log odds; cameras use -y
MIN_FLOOR = 0.025  # the least share of the surface that is seen of a floor
MAX_BULGE = 0.25  # of a room with thick walls
SAMPLE, PROBES, NEIGHBOURS = 30_000, 3000, 12
SAMPLING_BYTES = 260  # for each face, while trimesh samples a mesh


def find_up(points: ArrayLike) -> Up:
    """The axis that points up in (N, 3) points of a room, or "z" if they show none."""
    points = np.asarray(points, float)
    points = points[np.random.default_rng(0).choice(len(points), min(len(points), SAMPLE), replace=False)]
    points = points[bulk(points)]
    floorless = {"z": 0, "-y": 0 if (points[:, 2] > 0).all() else -np.inf}  # as in a depth camera's own frame
    points = _evenly_spread(points)
    if len(points) < 10 * NEIGHBOURS:
        return "z"
    points, normals = _with_normals(points)
    odds = {up: HABITS[up] + evidence(points, normals, up, floorless.get(up, -np.inf)) for up in UPS}
    return max(HABITS, key=odds.__getitem__)


def up_of(mesh: Trimesh, scan: np.ndarray | None = None) -> Up:
    """The axis that a mesh's metadata names, or that a room's surface or its (N, 3) `scan` shows. Objects get "z"."""
    if up := mesh.metadata.get("up"):
        return up
    reserve(SAMPLING_BYTES * len(mesh.faces), "finding the up axis")
    points, faces = mesh.sample(SAMPLE, return_index=True, seed=0)
    if bulge(points, mesh.face_normals[faces]) > MAX_BULGE:
        return "z"
    return find_up(points if scan is None else scan)


def bulge(points: np.ndarray, normals: np.ndarray) -> float:
    """How much (N, 3) even samples of a surface face outwards: from -1 inside a room to 1 on a convex object."""
    outwards = ((points - np.median(points, axis=0)) * normals).sum(axis=1)[bulk(points)]
    return float(outwards.sum() / (abs(outwards).sum() or 1))


def upright(up: Up, to: Literal["y", "z"] = "z") -> np.ndarray:
    """The (3, 3) rotation that turns the axis `up` into `to`, by the shortest way."""
    if up not in UPS:
        raise InputError(f"up must be one of {', '.join(UPS)}, not {up!r}")
    start, end = _vector(up), _vector(to)
    if (start == -end).all():
        return np.diag([1.0, -1, -1])
    cross = np.cross(np.eye(3), np.cross(start, end))
    return np.eye(3) + cross + cross @ cross


def bulk(points: np.ndarray) -> np.ndarray:
    """An (N,) mask of (N, 3) points without NaN rows and the far strays that would stretch a bounding box."""
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        return finite
    low, high = np.quantile(points[finite][:: finite.sum() // SAMPLE + 1], [0.02, 0.98], axis=0)
    reach = (high - low).max()
    return ((points >= low - reach) & (points <= high + reach)).all(axis=1)


def _vector(up: Up) -> np.ndarray:
    return np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1)


def _evenly_spread(points: np.ndarray) -> np.ndarray:
    """One point in each cell of a coarse grid, so that counts stand for areas."""
    points = points - points[:1]
    cell = np.ptp(points, axis=0).max() / 60 if len(points) else 0
    return (
        points[np.unique(np.floor(points / cell).astype(int) @ [1, 256, 256**2], return_index=True)[1]]
        if cell
        else points[:1]
    )


def _with_normals(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some of (N, 3) points, and their normals, of either sign."""
    from scipy.spatial import KDTree

    probes = np.random.default_rng(0).permutation(points)[:PROBES]
    patches = points[KDTree(points, balanced_tree=False).query(probes, NEIGHBOURS)[1]]
    patches -= patches.mean(axis=1, keepdims=True)
    return probes, np.linalg.eigh(patches.mT @ patches)[1][..., 0]


def evidence(points: np.ndarray, normals: np.ndarray, up: Up, floorless: float) -> float:
    """Log odds from (N, 3) even samples and their normals, with `floorless` added if there is no floor.

    The weights were fitted to scans of generated rooms.
    """
    heights, tilts = points @ _vector(up), abs(normals @ _vector(up))
    low, high = np.quantile(heights, [0.01, 0.99])
    shares = (heights - low) / (high - low or 1)
    level, steep = tilts > 0.95, tilts < 0.2
    lower, upper, clutter = (shares > 0.1) & (shares < 0.5), (shares > 0.5) & (shares < 0.9), ~level & ~steep
    floor, ceiling = level & (shares < 0.08), level & (shares > 0.92)

    def amount(mask: np.ndarray) -> float:
        return np.sqrt(mask.mean())

    breadth = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] / np.sqrt(len(points))
    return (
        18 * level.mean() + 34 * steep.mean()  # floors and walls
        + 11 * amount(floor) + 7.4 * amount(ceiling) + (floorless if floor.mean() < MIN_FLOOR else 0)
        + 5.5 * amount(level & lower) - 2.7 * amount(level & upper)  # tables and seats are low,
        + 13 * (amount(clutter & lower) - amount(clutter & upper))  # and so is clutter
        - 3 * (np.mean(steep & lower) - np.mean(steep & upper))
        - 4.7 * np.log(max(heights.std() / (breadth or 1), 1e-3))  # rooms are broader than they are high
    )  # fmt: skip
