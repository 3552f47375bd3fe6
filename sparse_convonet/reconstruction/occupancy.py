"""A field's probabilities on a regular grid, or on one level layer of it."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from trimesh import Trimesh

from ..atomic import atomic_path
from ..budget import reserve
from ..errors import InputError
from ..io import bulk, up_of, upright
from ..models import Field

VERSION = 1
MARGIN = 3  # voxels around the mesh
USUAL, MOST = 2**23, 2**28  # samples: where the spacing starts to grow by itself, and the limit for one that is given
CHUNK = USUAL // 2  # each encodes the tiles of a split scan again
VERTEX_BYTES, QUERY_BYTES = 80, 130


@dataclass(frozen=True)
class Occupancy:
    """Sample (i, j, k) lies at origin + spacing * (i, j, k), in the scan's coordinates."""

    probabilities: np.ndarray  # (X, Y, Z) float16
    origin: np.ndarray  # (3,)
    spacing: float | np.ndarray  # (3,) if the scan's axes have different units

    def write(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            np.savez_compressed(temporary, version=VERSION, **vars(self))

    def picture(self, turn: np.ndarray) -> np.ndarray:
        """A layer as (H, W) uint8, solids dark, from above when the (3, 3) `turn` has made z point up."""
        axes = abs(turn).argmax(axis=1)
        layer = np.flip(self.probabilities.transpose(axes), tuple(np.flatnonzero(turn.sum(axis=1) < 0)))[:, :, 0]
        return np.rint(255 * (1 - np.rot90(layer))).astype(np.uint8)


def occupancy_grid(field: Field, mesh: Trimesh, spacing: float | None = None, height: float | None = None) -> Occupancy:
    """The field in the box around its mesh or, given a `height` above the mesh's floor, in that one layer.

    The spacing is the voxel size unless it is given, or the box is too large for that.
    """
    reserve(VERTEX_BYTES * len(mesh.vertices), "the occupancy grid")
    units = field.grid.units.cpu().numpy()
    vertices = mesh.vertices[bulk(mesh.vertices)] * units
    box = np.array([vertices.min(0), vertices.max(0)]) + MARGIN * field.typical_size * np.array([[-1], [1]])
    if height is not None:
        up = upright(up_of(mesh))[2]
        floor, top = np.quantile(vertices @ up, [0.01, 1])
        if not 0 <= height <= top - floor:
            raise InputError(f"a slice at {height:g} misses the mesh, which is {top - floor:.3g} high")
        box = np.where(up, up * (floor + height), box)
    sides = box[1] - box[0]
    least = (sides[sides > 0].prod() / (USUAL if spacing is None else MOST)) ** (1 / np.count_nonzero(sides))
    if spacing is None:
        spacing = max(field.typical_size, float(least))
    elif not least <= spacing < np.inf:
        raise InputError(f"a spacing of {spacing:g} does not suit this scan: use {least:.2g} or more")

    shape = np.ceil(sides / spacing).astype(int) + 1
    reserve(2 * shape.prod() + QUERY_BYTES * min(shape.prod(), CHUNK), "the occupancy grid")
    probabilities = np.empty(shape, np.float16)
    for start in range(0, probabilities.size, CHUNK):
        logging.getLogger(__name__).info(f"occupancy {start / probabilities.size:.0%}")
        rows = np.arange(start, min(start + CHUNK, probabilities.size))
        indices = np.stack(np.unravel_index(rows, probabilities.shape), axis=1)
        probabilities.reshape(-1)[rows] = field.occupancy((box[0] + spacing * indices) / units)
    return Occupancy(probabilities, box[0] / units, spacing if (units == 1).all() else spacing / units)
