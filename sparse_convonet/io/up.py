"""Which way is up in a mesh or in points, for the files and pictures that must stand upright."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..budget import reserve
from ..errors import InputError
from ..geometry import Up, UpLike, nearest_axis, up_vector
from .cloud import Cloud
from .objects import as_rows, to_cloud

if TYPE_CHECKING:
    from trimesh import Trimesh

SAMPLE = 30_000
SAMPLING_BYTES = 260  # for each face, while trimesh samples a mesh


def up_of(mesh: Trimesh, up: UpLike | None = None) -> np.ndarray:
    """A (3,) unit vector: the `up` that is given, else that in the mesh's metadata, else what its surface shows."""
    if (up := mesh.metadata.get("up") if up is None else up) is not None:
        return up_vector(up)
    reserve(SAMPLING_BYTES * len(mesh.faces), "finding the up axis")
    points, faces = mesh.sample(SAMPLE, return_index=True, seed=0)
    return up_direction(points, mesh.face_normals[faces])


def up_direction(points: ArrayLike, normals: ArrayLike | None = None) -> np.ndarray:
    """The (3,) unit vector that points up among (N, 3) points, or z if they show none. Normals point into the air."""
    from ..preprocess import align, clean

    cloud = to_cloud(Cloud(as_rows(points, "points"), None if normals is None else as_rows(normals, "normals")))
    try:
        return align(clean(cloud.points, finer=0), cloud.normals).up
    except InputError:  # they have no surface
        return up_vector("z")


def find_up(points: ArrayLike) -> Up:
    """The name of the axis that is nearest to `up_direction`."""
    return nearest_axis(up_direction(points))
