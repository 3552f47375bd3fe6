"""What the writers need to know of a mesh's vertices."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...budget import reserve
from .rows import parts

if TYPE_CHECKING:
    from trimesh import Trimesh


def fits_single(vertices: np.ndarray, sides: np.ndarray | None = None) -> bool:
    """Whether float32 moves no vertex by more than a millionth of the mesh's size.

    A side that is far shorter than another may be in other units, such as degrees, and is held to its own length.
    """
    sides = bulk_sides(vertices) if sides is None else sides
    most = np.minimum(1e-6 * sides.max(), np.where(sides > 0, 1e-4 * sides, np.inf))
    return all((abs(vertices[part].astype(np.float32) - vertices[part]) <= most).all() for part in parts(vertices))


def bulk_sides(vertices: np.ndarray) -> np.ndarray:
    """(3,) of the box around the mesh's bulk."""
    low, high = np.percentile(vertices[:: len(vertices) // 10_000 + 1], [5, 95], axis=0, method="nearest")
    return high - low


def attributes(mesh: Trimesh) -> dict[str, np.ndarray]:
    """The (V,) float attributes of the vertices, such as their confidence."""
    return {
        "_".join(name.split()): np.asarray(values, "<f4")
        for name, values in mesh.vertex_attributes.items()
        if np.shape(values) == (len(mesh.vertices),) and np.asarray(values).dtype.kind == "f"
    }


def welded(vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct places of (V, 3) vertices, and the (V,) row of each. A texture's seams double vertices."""
    reserve(120 * len(vertices), "closing the texture's seams")
    places, rows = np.unique(vertices, axis=0, return_inverse=True)
    return places, rows.ravel()
