"""A field on a regular grid, or on one level layer of it."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from trimesh import Trimesh

from ..atomic import atomic_path
from ..budget import reserve
from ..errors import InputError
from ..geometry import nearest_axis, upright
from ..io import up_of
from ..mapping import OCCUPIED, UNKNOWN, greys
from ..models import Field
from .floor import Placed

VERSION = 2
MARGIN = 3  # voxels around the mesh
USUAL, MOST = 2**23, 2**28  # samples: where the spacing starts to grow by itself, and the limit for one that is given
CHUNK = USUAL // 2  # each encodes the tiles of a split scan again
VERTEX_BYTES, QUERY_BYTES, SAMPLE_BYTES = 80, 130, 7


@dataclass(frozen=True)
class Occupancy:
    """Sample (i, j, k) lies at origin + (spacing * (i, j, k)) @ axes in the scan's coordinates, amid its cell."""

    probabilities: np.ndarray  # (X, Y, Z) float16
    distance: np.ndarray  # (X, Y, Z) float32
    state: np.ndarray  # (X, Y, Z) int8 of the cells: occupied if any part is
    origin: np.ndarray  # (3,)
    spacing: float | np.ndarray  # (3,) if the scan's axes have different units
    axes: np.ndarray  # (3, 3) as rows: the scan's own, unless a slice must be turned to lie level

    def write(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            np.savez_compressed(temporary, version=VERSION, **vars(self))

    def picture(self, turn: np.ndarray) -> np.ndarray:
        """A layer as (H, W) uint8, from above when the (3, 3) `turn` has made z point up. Likely solids are dark."""
        shades = greys(self.state) * np.where(self.state == UNKNOWN, 1 - self.probabilities, 1)
        turn = np.rint(turn @ self.axes.T)
        layer = np.flip(shades.transpose(abs(turn).argmax(1)), tuple(np.flatnonzero(turn.sum(1) < 0)))[:, :, 0]
        return np.rot90(layer).astype(np.uint8)


def occupancy_grid(field: Field, mesh: Trimesh, spacing: float | None = None, height: float | None = None) -> Occupancy:
    """The field in the box around its mesh or, given a `height` above the mesh's floor, in that one layer.

    The spacing is the typical voxel unless it is given, or the box is too large for that.
    """
    reserve(VERTEX_BYTES * len(field.open_surface.vertices), "the occupancy grid")
    placed, box = _whole(field) if height is None else _layer(field, upright(up_of(mesh)), height)
    spacing = suitable_spacing(box[1] - box[0], spacing, field.typical_size)
    shape = tuple(np.ceil((box[1] - box[0]) / spacing).astype(int) + 1)
    count, axes = np.prod(shape), torch.from_numpy(placed.turn) @ field.grid.axes.cpu()
    reserve(SAMPLE_BYTES * count + QUERY_BYTES * min(count, CHUNK), "the occupancy grid")

    probabilities, distance, state = (np.empty(count, kind) for kind in (np.float16, np.float32, np.int8))
    for start in range(0, count, CHUNK):
        logging.getLogger(__name__).info(f"occupancy {start / count:.0%}")
        rows = slice(start, min(start + CHUNK, count))
        indices = np.stack(np.unravel_index(np.arange(rows.start, rows.stop), shape), axis=1)
        places = field.locate(field.to_voxels(torch.from_numpy(placed.to_scan(box[0] + spacing * indices))))
        probabilities[rows], distance[rows] = places.logits.sigmoid(), places.distances * field.grid.voxel_size
        # Whether the plane that touches the surface at its nearest point cuts the cell.
        reach = (places.offsets @ axes.T.float()).abs().sum(1) * spacing / field.grid.voxel_size / 2
        state[rows] = places.states.masked_fill(places.distances.square() <= reach, OCCUPIED)
    cells = np.rint((placed.vertices - box[0]) / spacing).astype(int)  # in a corner, another part may be nearer
    state[np.ravel_multi_index(cells[((cells >= 0) & (cells < shape)).all(1)].T, shape)] = OCCUPIED

    units = field.grid.units.cpu().numpy()
    volumes = (values.reshape(shape) for values in (probabilities, distance, state))
    spacings, in_units = (spacing if (units == 1).all() else spacing / units), placed.turn * units[:, None] / units
    return Occupancy(*volumes, origin=placed.to_scan(box[0]), spacing=spacings, axes=in_units)  # type: ignore[misc]


def suitable_spacing(sides: np.ndarray, given: float | None, usual: float) -> float:
    """For a box, or a rectangle, with those sides."""
    least = (sides[sides > 0].prod() / (USUAL if given is None else MOST)) ** (1 / np.count_nonzero(sides))
    if given is not None and not least <= given < np.inf:
        raise InputError(f"a spacing of {given:g} does not suit this scan: use {least:.2g} or more")
    return given or max(usual, float(least))


def _whole(field: Field, axes: np.ndarray | None = None) -> tuple[Placed, np.ndarray]:
    placed = Placed.of(field, np.eye(3) if axes is None else axes)
    return placed, placed.box + MARGIN * field.typical_size * np.array([[-1], [1]])


def _layer(field: Field, turn: np.ndarray, height: float) -> tuple[Placed, np.ndarray]:
    """The scan's axis that is nearest to the vertical becomes the vertical."""
    square = upright(nearest_axis(turn[2]))
    (placed, box), up = _whole(field, square.T @ turn), square[2]
    floor, top = placed.floor(up), (placed.box @ up).max()
    if not 0 <= height <= top - floor:
        raise InputError(f"a slice at {height:g} misses the mesh, which is {top - floor:.3g} high")
    return placed, np.where(up, up * (floor + height), box)
