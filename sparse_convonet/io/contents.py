"""What every reader returns: a file's vertices and faces, in the types that the rest of the package uses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from .cloud import Cloud


@dataclass(frozen=True, eq=False)
class Contents:
    vertices: Cloud  # as stored: rows that are not finite are still there
    faces: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))  # (F, 3) rows of `vertices`

    @staticmethod
    def merge(parts: Sequence[Contents]) -> Contents:
        if not parts:
            return Contents(as_cloud(np.empty((0, 3))))
        starts = np.cumsum([0] + [len(part.vertices) for part in parts])
        faces = [part.faces + start for part, start in zip(parts, starts[:-1], strict=True)]
        return Contents(Cloud.merge([part.vertices for part in parts]), np.concatenate(faces))

    def finite(self) -> Contents:
        """Without the vertices that are NaN or infinite, and the faces that use them."""
        if self.faces.size and not 0 <= self.faces.min() <= self.faces.max() < len(self.vertices):
            raise InputError("a face refers to a vertex that does not exist")
        if np.isfinite(self.vertices.points).all():
            return self
        keep = np.isfinite(self.vertices.points).all(axis=1)
        renumbered = np.cumsum(keep) - 1
        return Contents(self.vertices[keep], renumbered[self.faces[keep[self.faces].all(axis=1)]])


def as_cloud(points: np.ndarray, normals: np.ndarray | None = None, colours: np.ndarray | None = None) -> Cloud:
    """A cloud from (N, 3) arrays of any numeric type."""
    if points.shape[1:] != (3,) or any(part is not None and part.shape != points.shape for part in (normals, colours)):
        raise InputError("points, normals and colours must have three values for each point")
    return Cloud(
        np.array(points, np.float64, order="C"),
        None if normals is None else np.array(normals, np.float32, order="C"),
        None if colours is None else as_bytes(colours),
    )


def as_bytes(colours: np.ndarray) -> np.ndarray | None:
    """(N, 3) uint8 from colours that run to 1, 255 or 65535. All black is a field that was never filled in."""
    if not colours.any():
        return None
    if colours.dtype == np.uint8:
        return np.require(colours, requirements=["C", "O"])
    colours = np.nan_to_num(colours.astype(np.float32), posinf=0)
    brightest = colours.max()
    white = 1 if brightest < 1.5 else 255 if brightest < 256 else 65535
    return np.rint(colours * (255 / white)).clip(0, 255).astype(np.uint8)


def require_points(promised: int, present: int) -> None:
    if present < promised:
        raise InputError(f"truncated or corrupt: the header promises {promised:,} points, more than the file holds")
