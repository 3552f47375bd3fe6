"""Moving a scan into the frame that a model expects, and its field back."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..errors import InputError
from ..models import Field
from ..models.model import Frame
from ..sparse import Grid

Up = Literal["y", "z"]
TO_Y_UP = {"y": np.eye(3), "z": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])}  # for row vectors
FLOOR = -0.49  # the top of the floor in the paper's rooms
STRAYS = 0.005  # the share of points that may lie beyond each side of a scan's box
SAMPLE = 50_000


@dataclass(frozen=True)
class Placement:
    """A point p of the scan lies at (p - origin) @ turn / scale in the frame."""

    origin: np.ndarray  # (3,)
    turn: np.ndarray  # (3, 3)
    scale: float = 1

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.turn / self.scale

    def to_scan(self, field: Field) -> Field:
        """The same solid in the scan's coordinates, with its surface at even odds."""
        assert field.bounds is not None
        turn = field.points.new_tensor(self.turn)
        origin = self.origin + self.scale * field.grid.origin.cpu().numpy() @ self.turn.T
        grid = Grid(torch.from_numpy(origin).to(turn.device), self.scale * field.grid.voxel_size)
        corners = turn.new_tensor(list(product(*field.bounds.T.tolist()))) @ turn.T

        def decode(xyz: Tensor) -> Tensor:
            return field.solidity(xyz @ turn)

        return Field(grid, field.points @ turn.T, decode, torch.stack([corners.amin(0), corners.amax(0)]))


def place(points: np.ndarray, frame: Frame, up: Up | None) -> Placement:
    """For (N, 3) finite points in random order. Points that are already in a unit-cube frame stay where they are."""
    if up != "z" and _is_in(frame, points[:SAMPLE]):
        return Placement(np.zeros(3), np.eye(3))
    middle = np.median(points[:SAMPLE], axis=0)
    sample = points[:SAMPLE] - middle
    turn = TO_Y_UP[up or _find_up(sample, frame)]
    if frame != "object":
        turn = turn @ _squaring_turn(sample @ turn)
    low, high = _box(sample @ turn)
    centre, scale = (low + high) / 2, 1.0 if frame == "metres" else float((high - low).max())
    if frame == "room":
        centre[1] = (_floor(sample @ turn[:, 1]) or low[1]) - FLOOR * scale
    return Placement(middle + centre @ turn.T, turn, scale)


def _is_in(frame: Frame, points: np.ndarray) -> bool:
    low, high = _box(points)
    fills = max(-low.min(), high.max()) < 0.55 and (high - low).max() > (0.9 if frame == "room" else 0.5)
    return fills and (frame == "object" or (frame == "room" and abs(low[1] - FLOOR) < 0.03 and high[1] < 0.4))


def _find_up(points: np.ndarray, frame: Frame) -> Up:
    """The axis with a floor at its foot, furniture near that floor, and less extent than the other."""
    low, high = _box(points)
    shares = (points - low) / np.maximum(high - low, 1e-30)
    candidates: dict[Up, tuple[int, int]] = {"y": (1, 2), "z": (2, 1)}
    for name, (axis, other) in candidates.items() if frame != "object" else ():
        upright = points @ TO_Y_UP[name]
        squared = upright @ _squaring_turn(upright)
        near, far = _box(squared)
        margin = 0.06 * (far - near)
        furniture = shares[((squared > near + margin) & (squared < far - margin)).all(1), axis]
        stands = len(furniture) > 0.01 * len(points) and np.median(furniture) < 0.42
        has_floor, rival = (_floor(points[:, a]) is not None for a in (axis, other))
        if has_floor and stands and (high - low)[axis] < (0.85 if rival else 1.2) * (high - low)[other]:
            return name
    raise InputError("this model needs the scan upright, and its up axis is not clear: give --up y or --up z")


def _floor(heights: np.ndarray) -> float | None:
    """The level of a thin, full layer near the bottom, if there is one."""
    low, high = _box(heights)
    counts, edges = np.histogram(heights, 40, (low, high))
    layers = counts[:5] + counts[1:6]
    if layers.max() < max(0.07 * len(heights), 4 * np.median(counts)):
        return None
    return float(np.median(heights[(heights >= edges[layers.argmax()]) & (heights <= edges[layers.argmax() + 2])]))


def _squaring_turn(points: np.ndarray) -> np.ndarray:
    """The (3, 3) turn about y that gives the least footprint: the paper's walls all run along the axes."""
    turns = Rotation.from_euler("y", np.arange(-45, 45)[:, None], degrees=True).as_matrix()
    areas = [np.ptp(_box(points[:5000] @ turn[:, ::2]), axis=0).prod() for turn in turns]
    return turns[np.argmin(areas)]


def _box(points: np.ndarray) -> np.ndarray:
    return np.quantile(points, [STRAYS, 1 - STRAYS], axis=0)
