"""Where to look at a mesh from, and what to cut away to see into it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.spatial.transform import Rotation
from trimesh import Trimesh

from ..io import UpLike, bulk, up_of, upright

ELEVATION, TURN = np.radians([42, 33])  # above the floor, and away from square to the walls
SAMPLES, STRIPS = 100_000, 200
MIN_FLOOR = 0.1  # a share of the surface. What has neither that nor walls all around is shown whole
TOP, SKIRTING, WALL = 0.78, 0.06, 0.17  # in room heights: where the cuts lie, and how deep the near wall's goes


@dataclass(frozen=True)
class Camera:
    """An orthographic view from above a corner. Several meshes can share one."""

    origin: np.ndarray  # (3,)
    axes: np.ndarray  # (3, 3) level rows: to the right, away from the viewer, and up
    frame: np.ndarray  # (2, 2) the lowest and highest corner of the picture's plane
    top: float = np.inf  # everything higher is cut away,
    skirting: float = np.inf  # and so is everything higher than this
    front: tuple[float, ...] = (0.0,)  # that is nearer than this, in each strip from left to right

    @classmethod
    def framing(cls, mesh: Trimesh, up: UpLike | None = None) -> Self:
        """The view that shows the inside of a room, or the whole of an object."""
        points, normals = _sample(mesh)
        turn = upright(up_of(mesh, up))
        origin, axes = points.mean(axis=0), _heading(normals @ turn.T) @ turn
        right, away, height = (local := (points - origin) @ axes.T).T
        plane = project(local)[:, :2]
        floor, ceiling = np.quantile(height, [0.01, 0.99])
        tall, level = ceiling - floor, abs(normals @ axes[2]) > 0.9
        has_floor = np.mean(level & (height < floor + 0.15 * tall)) > MIN_FLOOR
        walled = _bulge(points, normals) < -0.25 and np.linalg.norm(axes[:2] @ normals.mean(axis=0)) < 0.2
        if not (has_floor or walled) or level.mean() > 0.9:
            return cls(origin, axes, _bounds(plane))

        top = floor + TOP * tall if np.mean(level & (height > floor + TOP * tall)) > 0.03 else np.inf
        frame = _bounds(plane[height <= top])
        nearest = np.full(STRIPS, np.inf)
        np.minimum.at(nearest, np.interp(right, frame[:, 0], [0, STRIPS - 1]).round().astype(int), away)
        front = minimum_filter1d(nearest, 3) + WALL * min(tall, np.ptp(frame[:, 0]) / 2)
        return cls(origin, axes, frame, top, floor + SKIRTING * tall, tuple(np.nan_to_num(front, posinf=away.min())))


def project(local: np.ndarray) -> np.ndarray:
    """(N, 3) right, up and towards the viewer in the picture, from (N, 3) along a camera's level axes."""
    sin, cos = np.sin(ELEVATION), np.cos(ELEVATION)
    return local @ np.array([[1, 0, 0], [0, sin, -cos], [0, cos, sin]])


def _sample(mesh: Trimesh) -> tuple[np.ndarray, np.ndarray]:
    """(S, 3) points spread evenly over the mesh, without far strays, and their (S, 3) normals."""
    points, faces = mesh.sample(SAMPLES, return_index=True, seed=0)
    near = bulk(points)
    return points[near], Trimesh(mesh.vertices, mesh.faces[faces[near]], process=False).face_normals


def _bulge(points: np.ndarray, normals: np.ndarray) -> float:
    """How much (S, 3) even samples of a surface face outwards: from -1 inside a room to 1 on a convex object."""
    outwards = ((points - np.median(points, axis=0)) * normals).sum(axis=1)
    return float(outwards.sum() / (abs(outwards).sum() or 1))


def _heading(normals: np.ndarray) -> np.ndarray:
    """The (3, 3) turn about z that looks at the walls obliquely, from the side that most of the surface faces."""
    bearings = normals[:, 0] + 1j * normals[:, 1]
    corners = np.angle(np.sum(bearings**4)) / 4 + TURN + np.arange(4) * np.pi / 2
    facing = (bearings.mean() * np.exp(-1j * (corners - np.pi / 2))).real
    return Rotation.from_euler("z", -corners[facing.argmax()]).as_matrix()


def _bounds(plane: np.ndarray) -> np.ndarray:
    return np.quantile(plane, [0.0002, 0.9998], axis=0)
