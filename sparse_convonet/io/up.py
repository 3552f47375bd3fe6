"""The up direction: how it is named, and the turn that stands a scan upright."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..budget import reserve
from ..errors import InputError

if TYPE_CHECKING:
    from trimesh import Trimesh

Up = Literal["x", "y", "z", "-x", "-y", "-z"]
UpLike: TypeAlias = ArrayLike  # an axis's name, or a vector of any length: three numbers, or text such as "0,-2,1"
UPS: tuple[Up, ...] = get_args(Up)
SAMPLE = 30_000
SAMPLING_BYTES = 260  # for each face, while trimesh samples a mesh


def up_vector(up: UpLike) -> np.ndarray:
    """A (3,) unit vector."""
    if isinstance(up, str) and up in UPS:
        return np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1) + 0.0
    with suppress(TypeError, ValueError):
        vector = np.asarray(up.split(",") if isinstance(up, str) else up, float)
        if vector.shape == (3,) and 0 < (largest := abs(vector).max()) < np.inf:
            return vector / largest / np.linalg.norm(vector / largest)
    shown = " ".join(repr(up).split())
    raise InputError(f"up must be one of {', '.join(UPS)}, or a direction such as 0.1,-0.9,0.4, not {shown:.60}")


def upright(up: UpLike, to: Literal["y", "z"] = "z") -> np.ndarray:
    """The (3, 3) rotation that turns `up` into the axis `to`, by the shortest way."""
    start, end = up_vector(up), up_vector(to)
    if start @ end < 1e-6 - 1:  # every way is as short
        over = np.diag([1.0, -1, -1])
        return upright(over @ start, to) @ over
    cross = np.cross(np.eye(3), np.cross(start, end))
    return np.eye(3) + cross + cross @ cross / (1 + start @ end)


def up_of(mesh: Trimesh, up: UpLike | None = None) -> np.ndarray:
    """A (3,) unit vector: the `up` that is given, else that in the mesh's metadata, else what its surface shows."""
    if (up := mesh.metadata.get("up") if up is None else up) is not None:
        return up_vector(up)
    reserve(SAMPLING_BYTES * len(mesh.faces), "finding the up axis")
    points, faces = mesh.sample(SAMPLE, return_index=True, seed=0)
    return find_up(points, mesh.face_normals[faces])


def find_up(points: ArrayLike, normals: ArrayLike | None = None) -> np.ndarray:
    """The (3,) unit vector that points up among (N, 3) points, or z if they show none. Normals point into the air."""
    from ..survey import align, tidy  # the one import from above: a GLB of any mesh must stand upright
    from .cloud import Cloud
    from .objects import as_rows, to_cloud

    cloud = to_cloud(Cloud(as_rows(points, "points"), None if normals is None else as_rows(normals, "normals")))
    try:
        return align(cloud, tidy(cloud.points, finer=0)).up
    except InputError:  # they have no surface
        return up_vector("z")


def bulk(points: np.ndarray) -> np.ndarray:
    """An (N,) mask of (N, 3) points without NaN rows and the far strays that would stretch a bounding box."""
    finite = np.isfinite(points).all(axis=1)
    if not finite.any():
        return finite
    low, high = np.quantile(points[finite][:: finite.sum() // SAMPLE + 1], [0.02, 0.98], axis=0)
    reach = (high - low).max()
    return ((points >= low - reach) & (points <= high + reach)).all(axis=1)
