"""The sparse Convolutional Occupancy Network. It works in voxel units and never sees an absolute coordinate."""

from typing import cast

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ...io import ScanLike
from ...sparse import Engine, EngineName, Points, SparseTensor, dot, keys, load_engine, sum_by
from ..batch import Batch
from ..field import LARGE_CHUNK, Field
from ..model import Model
from ..preparation import PreparedScan, prepare
from .compass import Compass
from .config import SparseConfig
from .planes import Planes
from .pointnet import PointNet
from .volume import Growth, Volume

SHARPNESS = 4.0  # logits climb by about eight across a voxel, which features of unit size could not give


class SparseConvONet(Model):
    Config = SparseConfig

    def __init__(self, config: SparseConfig, engine: EngineName = "native") -> None:
        super().__init__(config, engine)
        width, channels = config.width, config.volume[0] if config.volume else config.width
        self.compass = Compass(config.compass, config.compass_cell)
        self.pointnet = PointNet(2, channels)
        self.volume = Volume(config.volume, width) if config.volume else None
        self.planes = Planes(channels, config.planes, width, config.plane_pixel) if config.planes else None
        self.decoder = nn.ModuleList(nn.Linear(width, outputs) for outputs in (width, width, 2))
        for hidden in (0, 1):
            nn.init.kaiming_normal_(self.decoder.get_parameter(f"{hidden}.weight"))

    @property
    def engine(self) -> Engine:
        return load_engine(self.engine_name, self.device)

    def forward(
        self, points: Points, directions: Tensor, guesses: Tensor, guide: Points | None = None
    ) -> tuple[list[SparseTensor], list[Growth]]:
        """The feature volumes of a scan. The compass's (N, 3) guesses stand in where the (N, 3) directions are zero."""
        x, _ = self.pointnet(points, self.engine, directions, guesses * (dot(directions, directions) == 0)[:, None])
        volumes, growth = self.volume(x, guide) if self.volume else ([], [])
        return volumes + (self.planes(x) if self.planes else []), growth

    def decode(self, volumes: list[SparseTensor], queries: Points) -> Tensor:
        """(M, 2) logits: occupied, and on a surface that the scanner saw."""
        return SHARPNESS * self.engine.decode(volumes, queries, cast(list[nn.Linear], list(self.decoder)))

    @torch.no_grad()
    def encode(self, points: ScanLike, directions: ArrayLike | None = None, voxel_size: float | None = None) -> Field:
        """The field of a scan in any units and pose. (N, 3) `directions` are normals, or point to the sensor."""
        return self.encode_prepared(prepare(points, directions, voxel_size))

    @torch.no_grad()
    def encode_prepared(self, scan: PreparedScan, guesses: Tensor | None = None) -> Field:
        """A part of a scan takes the (N, 3) `guesses` that `guess_sides` made for the whole."""
        points, directions = Points.of(scan.points.to(self.device)), scan.directions.to(self.device)
        if guesses is None:
            guesses = directions if scan.knows_sides else self.guess_sides(points.xyz)
        volumes, _ = self(points, directions, guesses.to(self.device))

        def decode(xyz: Tensor) -> Tensor:
            with torch.set_grad_enabled(xyz.requires_grad):
                return self.decode(volumes, Points.of(xyz))

        return Field(scan.grid.to(self.device), points.xyz, decode, thinnest=scan.thinnest, chunk=LARGE_CHUNK)

    @torch.no_grad()
    def guess_sides(self, xyz: Tensor) -> Tensor:
        """(N, 3) expected normals of (N, 3) prepared points."""
        return self.compass.agreed(Points.of(xyz.to(self.device)), self.engine)

    def losses(self, batch: Batch, guided: bool = False) -> dict[str, Tensor]:
        """The terms to minimise. While `guided`, the band follows the true surface instead of its own predictions."""
        guesses, focus = self.compass(batch.points, self.engine), batch.focus.nonzero()[:, 0]
        points, guide = batch.points[focus], batch.surface if guided else None
        hints = _right_way_out(guesses.detach()[focus], batch.normals[focus], points.batch)
        volumes, growth = self(points, batch.directions[focus], hints, guide)
        logits = self.decode(volumes, batch.queries)
        occupancy, seen = binary_cross_entropy_with_logits(logits, batch.labels, reduction="none").mean(0)
        return {
            "occupancy": occupancy,
            "seen": 0.25 * seen,
            "band": 0.05 * sum((level.loss(batch.surface) for level in growth), logits.new_zeros(())),
            "compass": 0.5 * (guesses - batch.normals).square().mean(),
        }


def _right_way_out(guesses: Tensor, normals: Tensor, scenes: Tensor) -> Tensor:
    """(N, 3) guesses, reversed in scenes that they have inside out. Those would teach nothing but to hedge."""
    wrong = sum_by(scenes, (guesses * normals).sum(1), keys.MAX_BATCH) < 0
    return guesses.where(~wrong[scenes, None], -guesses)
