"""A level map for a wheeled robot, in the files that ROS's map server loads. Lengths are in metres."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import yaml
from PIL import Image
from scipy.ndimage import distance_transform_edt
from trimesh import Trimesh

from ..atomic import atomic_path
from ..budget import reserve
from ..errors import InputError
from ..io import up_of, upright
from ..mapping import FREE, OCCUPIED, UNKNOWN, greys
from ..models import Field
from ..sparse import components
from .floor import Placed
from .occupancy import suitable_spacing

RESOLUTION, HEIGHT = 0.05, 1.5
CLEARANCE = 0.06  # above the floor and below it: anything less is taken for noise or a sill
RAMP = 0.25  # the steepest slope along which a floor goes on
COARSEST, LEAST_SIDE = 1.0, 0.3  # of the voxel and of the scan, in any that is in metres
PIXEL_BYTES, FACE_BYTES, PART = 250, 120, 1 << 18
UP = np.array([0.0, 0, 1])


@dataclass(frozen=True)
class FloorPlan:
    """A point p of the scan, in metres, lies at `rotation @ p` in the map's frame, whose z is up."""

    state: np.ndarray  # (X, Y) int8
    origin: np.ndarray  # (2,) the outer corner of cell (0, 0)
    resolution: float
    rotation: np.ndarray  # (3, 3)
    floor: float  # its z

    def write(self, path: Path) -> None:
        """`path` is the YAML file. The picture goes beside it, as a PGM."""
        picture = path.with_suffix(".pgm")
        with atomic_path(picture) as temporary:
            Image.fromarray(np.rot90(greys(self.state))).save(temporary)
        place = {"image": picture.name, "resolution": self.resolution, "origin": [*self.origin.tolist(), 0.0]}
        reading = {"mode": "trinary", "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}
        frame = {"rotation": (self.rotation.round(12) + 0).tolist(), "floor": self.floor}
        with atomic_path(path) as temporary:
            text = yaml.safe_dump(place | reading | frame, default_flow_style=None, sort_keys=False, allow_unicode=True)
            temporary.write_text(text, "utf-8")


def floor_plan(
    field: Field, mesh: Trimesh, height: float | None = None, spacing: float | None = None, unit: float | None = None
) -> FloorPlan:
    """The obstacles from the floor up to a `height`. That and the `spacing` are in the scan's units, of `unit` metres.

    That is by default what the scan's file states, or else one. A cell is free if it has no obstacle, and either its
    floor was seen or the air just above that is free. The floor is followed along ramps, and a drop is an obstacle.
    """
    if unit not in (None, 1) and (field.grid.units != 1).any():
        raise InputError("this scan states its units, and is mapped in metres: leave out --map-unit")
    unit = unit or mesh.metadata.get("metres") or 1
    reserve(FACE_BYTES * len(field.open_surface.faces), "the map")
    placed = Placed.of(field, upright(up_of(mesh)))
    (low, high), floor = placed.box[:, :2], placed.floor(UP)
    side, voxel = unit * (high - low).max(), unit * field.typical_size
    if side < LEAST_SIDE or voxel > COARSEST:
        raise InputError(
            f"a scan that is {side:.4g} m across, with voxels of {voxel:.2g} m, is too small or too coarse for a map: "
            f"if its unit is not {unit:.4g} m, give --map-unit"
        )
    height, clearance = height or HEIGHT / unit, CLEARANCE / unit
    if height <= clearance:
        raise InputError(f"obstacles count from {clearance:g} above the floor, so a map's height must be more")
    spacing = suitable_spacing(high - low, spacing, RESOLUTION / unit)
    origin = (np.floor(low / spacing) - 1) * spacing
    shape = tuple(((high - origin) / spacing).astype(int) + 2)
    reserve(PIXEL_BYTES * np.prod(shape), "the map")

    def samples(faces: np.ndarray) -> Iterator[tuple[tuple[np.ndarray, ...], np.ndarray]]:
        for points in _surface_points(placed.vertices, faces, min(spacing, height - clearance) / 2):
            cells = np.floor((points[:, :2] - origin) / spacing).astype(int)
            inside = ((cells >= 0) & (cells < shape)).all(1)
            yield tuple(cells[inside].T), points[inside, 2]

    lowest = np.full(shape, np.inf)
    for cells, heights in samples(placed.faces[placed.level_areas(UP) > 0]):
        np.minimum.at(lowest, cells, heights)
    seen = _floor_cells(lowest, floor, clearance, RAMP * spacing)
    if not seen.any():
        raise InputError("a map needs a floor, and this scan shows none: give --up if it has one")
    ground = lowest[tuple(distance_transform_edt(~seen, return_distances=False, return_indices=True))]

    blocked = lowest < ground - clearance
    for cells, heights in samples(placed.faces):
        between = (heights > ground[cells] + clearance) & (heights < ground[cells] + height)
        blocked[cells[0][between], cells[1][between]] = True
    state = np.where(blocked, OCCUPIED, np.where(seen, FREE, UNKNOWN)).astype(np.int8)
    rest = state == UNKNOWN
    above = np.column_stack([origin + spacing * (np.argwhere(rest) + 0.5), ground[rest] + min(2 * clearance, height)])
    state[rest] = field.state(placed.to_scan(above))
    return FloorPlan(state, unit * origin, round(float(unit * spacing), 12), placed.turn, unit * floor)


def _floor_cells(lowest: np.ndarray, floor: float, clearance: float, rise: float) -> np.ndarray:
    """(X, Y) where the lowest level surface lies at the floor's height, or is reached from there by gentle rises."""
    numbers, links = np.arange(lowest.size).reshape(lowest.shape), []
    for cells, heights in ((numbers, lowest), (numbers.T, lowest.T)):
        gentle = (heights[1:] < heights[:-1] + rise) & (heights[:-1] < heights[1:] + rise)
        links.append(np.stack([cells[1:][gentle], cells[:-1][gentle]], axis=1))
    regions = components(torch.from_numpy(np.concatenate(links)), lowest.size).numpy().reshape(lowest.shape)
    return np.isin(regions, regions[abs(lowest - floor) < clearance])


def _surface_points(vertices: np.ndarray, faces: np.ndarray, step: float) -> Iterator[np.ndarray]:
    """(N, 3) at a time, on a lattice over each face, at most a step apart."""
    for start in range(0, len(faces), PART):
        corners = vertices[faces[start : start + PART]]
        cuts = np.ceil(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(1) / step).clip(min=1)
        for count in np.unique(cuts).astype(int):
            i, j = np.tril_indices(count + 1)
            weights, alike = np.column_stack([count - i, i - j, j]) / count, corners[cuts == count]
            for some in np.array_split(alike, len(alike) * len(weights) // (4 * PART) + 1):
                yield (weights @ some).reshape(-1, 3)
