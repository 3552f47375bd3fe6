"""Moving a scan into the frame that a model expects, and its field back."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ..budget import BASE, check_fits
from ..errors import InputError
from ..io import Cloud, UpLike, bulk, in_lengths, up_vector, upright
from ..models import Field, Model, PreparedScan, prepare
from ..models.model import Frame
from ..models.unit_cube import BoundedField
from ..sparse import Grid

FLOOR = -0.49  # the top of the floor in the paper's rooms
STRAYS = 0.005  # the share of points that may lie beyond each side of a scan's box
SAMPLE = 50_000
MOST_POINTS, MOST_VOXELS = {"room": 10_000, "object": 3000}, 32  # what the paper's models are trained on


def encode_in_frame(
    cloud: Cloud, model: Model, voxel_size: float | None, max_memory: int | None, up: UpLike | None, flip: bool
) -> Field:
    """The field, in the cloud's own coordinates, of a model that expects a frame."""
    if voxel_size is not None:
        raise InputError("this model has a resolution of its own, so it takes no voxel size")
    if flip:
        raise InputError("the paper's models take no normals, so their orientation cannot be flipped")
    if model.input == "voxels":
        return _encode_voxels(cloud, model, "y" if up is None else up)
    scan = prepare(in_lengths(cloud), up=up, finer=0)
    xyz = scan.grid.to_world(scan.points).numpy()
    xyz = xyz[bulk(xyz)]
    placement = place(xyz, model.frame, scan, stated=up is not None)
    inputs = placement.to_frame(xyz[: MOST_POINTS.get(model.frame)])
    features = model.memory(torch.from_numpy(inputs)) if model.device.type == "cpu" else 0
    check_fits(max_memory, BASE + cloud.nbytes + features, "this model and scan need")
    field = placement.to_scan(model.encode(inputs))
    return replace(field, grid=field.grid.in_units(cloud.units))


def _encode_voxels(cloud: Cloud, model: Model, up: UpLike) -> Field:
    if cloud.voxels is None:
        raise InputError("this model takes a grid of voxels, such as a .binvox file holds, and not points")
    if np.count_nonzero(up_vector(up)) > 1:
        raise InputError("a grid of voxels cannot be tilted, so its up must be one of its axes")
    voxels, turn = cloud.voxels, upright(up, "y").T
    side = max(voxels.filled.shape)
    cube = np.pad(voxels.filled, [(0, side - length) for length in voxels.filled.shape])
    for axis in range(3):  # a finer grid is coarsened to what these models are trained on
        cube = np.logical_or.reduceat(cube, np.unique(np.arange(MOST_VOXELS) * side // MOST_VOXELS), axis)
    cube = np.flip(cube.transpose(np.abs(turn).argmax(0)), tuple(np.flatnonzero(turn.sum(0) < 0)))
    return Placement(voxels.translation + voxels.scale / 2, turn, voxels.scale).to_scan(model.encode(cube))


@dataclass(frozen=True)
class Placement:
    """A point p of the scan lies at (p - origin) @ turn / scale in the frame."""

    origin: np.ndarray  # (3,)
    turn: np.ndarray  # (3, 3)
    scale: float = 1

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.turn / self.scale

    def to_scan(self, field: BoundedField) -> Field:
        inner, turn = field.grid.to(torch.device("cpu")), torch.from_numpy(self.turn)
        origin = torch.from_numpy(self.origin) + self.scale * turn @ inner.origin
        grid = Grid(origin, self.scale * inner.voxel_size, turn @ inner.axes)
        return field.on_grid(grid, self.turn[:, 1])


def place(points: np.ndarray, frame: Frame, scan: PreparedScan, stated: bool) -> Placement:
    """For a scan's (N, 3) points in random order, and an up that was `stated` or found.

    Points that are already in a unit-cube frame stay where they are.
    """
    if (not stated or scan.up[1] == 1) and _is_in(frame, points[:SAMPLE]):
        return Placement(np.zeros(3), np.eye(3))
    middle = np.median(points[:SAMPLE], axis=0)
    sample = points[:SAMPLE] - middle
    turn = upright(scan.up, "y").T
    floor = None if frame == "object" else _floor(sample @ turn[:, 1])
    if not stated and floor is None:
        raise InputError("this model needs the scan upright, and no floor shows which way is up: give --up y or --up z")
    if frame != "object":
        turn = turn @ _squaring_turn(scan.grid.axes[:, 0].numpy() @ turn)
    low, high = _box(sample @ turn)
    centre, scale = (low + high) / 2, 1.0 if frame == "metres" else float((high - low).max())
    if frame == "room":
        centre[1] = (low[1] if floor is None else floor) - FLOOR * scale
    return Placement(middle + centre @ turn.T, turn, scale)


def _is_in(frame: Frame, points: np.ndarray) -> bool:
    low, high = _box(points)
    fills = max(-low.min(), high.max()) < 0.55 and (high - low).max() > (0.9 if frame == "room" else 0.5)
    return fills and (frame == "object" or (frame == "room" and abs(low[1] - FLOOR) < 0.03 and high[1] < 0.4))


def _floor(heights: np.ndarray) -> float | None:
    """The level of a thin, full layer near the bottom, if there is one."""
    low, high = _box(heights)
    counts, edges = np.histogram(heights, 40, (low, high))
    layers = counts[:5] + counts[1:6]
    if layers.max() < max(0.07 * len(heights), 4 * np.median(counts)):
        return None
    return float(np.median(heights[(heights >= edges[layers.argmax()]) & (heights <= edges[layers.argmax() + 2])]))


def _squaring_turn(wall: np.ndarray) -> np.ndarray:
    """The least (3, 3) turn about y that lays a wall's (3,) direction along an axis, as all the paper's walls run."""
    return Rotation.from_euler("y", np.angle(complex(wall[0], -wall[2]) ** 4) / 4).as_matrix()


def _box(points: np.ndarray) -> np.ndarray:
    return np.quantile(points, [STRAYS, 1 - STRAYS], axis=0)
