"""What every reader returns: a file's vertices and faces, in the types that the rest of the package uses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..budget import reserve
from ..errors import InputError
from .cloud import Cloud
from .recordings.tally import Tally


@dataclass(frozen=True, eq=False)
class Contents:
    vertices: Cloud  # as stored: rows that are not finite are still there
    faces: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))  # (F, 3) rows of `vertices`
    tally: Tally | None = field(default=None, kw_only=True)  # of a recording's frames

    @staticmethod
    def merge(parts: Sequence[Contents]) -> Contents:
        if not parts:
            return Contents(as_cloud(np.empty((0, 3))))
        reserve(2 * sum(part.faces.nbytes for part in parts), "joining its parts")
        starts = np.cumsum([0] + [len(part.vertices) for part in parts])
        faces = np.concatenate([part.faces + start for part, start in zip(parts, starts[:-1], strict=True)])
        return Contents(Cloud.merge([part.vertices for part in parts]), faces)

    def finite(self) -> Contents:
        """Without the vertices that are NaN or infinite, and the faces that use them."""
        if self.faces.size and not 0 <= self.faces.min() <= self.faces.max() < len(self.vertices):
            raise InputError("a face refers to a vertex that does not exist")
        reserve(4 * len(self.vertices), "reading it")
        if np.isfinite(self.vertices.points).all():
            return self
        reserve(self.vertices.nbytes + 24 * len(self.vertices) + 2 * self.faces.nbytes, "dropping its NaN rows")
        keep = np.isfinite(self.vertices.points).all(axis=1)
        renumbered = np.cumsum(keep) - 1
        return Contents(self.vertices[keep], renumbered[self.faces[keep[self.faces].all(axis=1)]])


def as_cloud(points: np.ndarray, normals: np.ndarray | None = None, colours: np.ndarray | None = None) -> Cloud:
    """A cloud from (N, 3) arrays of any numeric type."""
    if points.shape[1:] != (3,) or any(part is not None and part.shape != points.shape for part in (normals, colours)):
        raise InputError("points, normals and colours must have three values for each point")
    return Cloud(
        _owned(points, np.float64),
        None if normals is None else _owned(normals, np.float32),
        None if colours is None else as_bytes(colours),
    )


def as_bytes(colours: np.ndarray) -> np.ndarray | None:
    """(N, 3) uint8 from colours that run to 1, 255 or 65535. All black is a field that was never filled in."""
    if not colours.any():
        return None
    if colours.dtype == np.uint8:
        return _owned(colours, np.uint8)
    reserve(9 * colours.size, "reading its colours")
    colours = np.nan_to_num(colours.astype(np.float32, order="C"), copy=False, posinf=0)
    brightest = colours.max()
    colours *= 255 / (1 if brightest < 1.5 else 255 if brightest < 256 else 65535)
    return np.rint(colours, out=colours).clip(0, 255, out=colours).astype(np.uint8)


def _owned(values: np.ndarray, dtype: type) -> np.ndarray:
    """A view would keep the rest of a table in memory, or a file open."""
    if type(values) is np.ndarray and values.dtype == dtype and values.flags.carray and values.flags.owndata:
        return values
    reserve(values.size * np.dtype(dtype).itemsize, "reading it")
    return np.array(values, dtype, order="C")


def moved(cloud: Cloud, matrix: np.ndarray) -> Cloud:
    """Its points and normals through a (4, 4) affine map."""
    if np.array_equal(matrix, np.eye(4)):
        return cloud
    reserve(cloud.nbytes + 16 * len(cloud), "reading it")
    points, normals = cloud.points @ matrix[:3, :3].T, cloud.normals
    points += matrix[:3, 3]
    if normals is not None:
        normals = normals @ np.linalg.pinv(matrix[:3, :3]).astype(np.float32)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-30)
    return replace(cloud, points=points, normals=normals)


def require_points(promised: int, present: int) -> None:
    if present < promised:
        raise InputError(f"truncated or corrupt: the header promises {promised:,} points, more than the file holds")
