"""A point cloud in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..budget import reserve
from ..geometry import UpLike, up_vector
from .voxels import VoxelGrid

if TYPE_CHECKING:
    from .recordings.frame import Frame

GREY = 180


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points in their file's own coordinates, with what the file says about each."""

    points: np.ndarray  # (N, 3) float64, finite
    normals: np.ndarray | None = None  # (N, 3) float32, into the air; unchecked, so a row may be zero, NaN or wrong
    colours: np.ndarray | None = None  # (N, 3) uint8
    up: UpLike | None = None  # where the source knows gravity
    sensors: np.ndarray | None = None  # (3,) or (N, 3) float64: where each point was seen from, or NaN if unknown
    _: KW_ONLY
    voxels: VoxelGrid | None = None  # the grid that the points stand for, for the models that read one
    units: np.ndarray | None = None  # (3,) metres in a unit of x, y and z, where those differ, as with degrees
    rays: np.ndarray | None = None  # (R, 2, 3) float64: more sensors, and points that they saw, as a recording has
    photos: tuple[Frame, ...] = field(default=(), repr=False)  # of a recording: read only for a texture
    metres: float | None = None  # in a unit, where the file states one that all three axes share

    def __len__(self) -> int:
        return len(self.points)

    @property
    def nbytes(self) -> int:
        return sum(
            part.nbytes
            for part in (self.points, self.normals, self.colours, self.sensors, self.rays)
            if part is not None
        )

    @property
    def extra_bytes(self) -> float:
        """Held besides the points. Normals and sensors count twice: as they came, and as the network reads them."""
        sensors = 0 if self.sensors is None else self.sensors.nbytes + 12 * len(self)
        each = 24 * (self.normals is not None) + 12 * (self.colours is not None) + 24 * (self.units is not None)
        return sensors + each * len(self)

    def __getitem__(self, rows: np.ndarray | slice) -> Cloud:
        """The points that a mask, an array of indices or a slice selects."""
        return Cloud(
            self.points[rows],
            None if self.normals is None else self.normals[rows],
            None if self.colours is None else self.colours[rows],
            self.up,
            sensors=self.sensors if self.sensors is None or self.sensors.ndim == 1 else self.sensors[rows],
            units=self.units,
            photos=self.photos,
            metres=self.metres,
        )

    @staticmethod
    def merge(clouds: Sequence[Cloud]) -> Cloud:
        """Join registered clouds. One that lacks what another has gets zero normals, grey or unknown sensors."""
        if len(clouds) == 1:
            return clouds[0]

        def join(parts: list[np.ndarray | None], missing: np.generic) -> np.ndarray | None:
            if all(part is None for part in parts):
                return None
            reserve(3 * missing.itemsize * sum(map(len, clouds)), "joining its parts")
            pairs = zip(clouds, parts, strict=True)
            return np.concatenate(
                [np.broadcast_to(missing if part is None else part, (len(cloud), 3)) for cloud, part in pairs]
            )

        reserve(24 * sum(map(len, clouds)), "joining its parts")
        points = np.concatenate([cloud.points for cloud in clouds])
        ups = {None if cloud.up is None else tuple(up_vector(cloud.up)) for cloud in clouds}
        return Cloud(
            points,
            join([cloud.normals for cloud in clouds], np.float32(0)),
            join([cloud.colours for cloud in clouds], np.uint8(GREY)),
            clouds[0].up if len(ups) == 1 else None,
            sensors=join([cloud.sensors for cloud in clouds], np.float64("nan")),
            units=next((cloud.units for cloud in clouds if cloud.units is not None), None),
            rays=np.concatenate(rays) if (rays := [c.rays for c in clouds if c.rays is not None]) else None,
            photos=tuple(photo for cloud in clouds for photo in cloud.photos),
            metres=next((cloud.metres for cloud in clouds if cloud.metres), None),
        )
