"""The sparse Convolutional Occupancy Network. It works in voxel units and never sees an absolute coordinate."""

from dataclasses import replace
from typing import ClassVar, cast

from numpy.typing import ArrayLike
from torch import Tensor, nn

from ...io import ScanLike
from ...sparse import Engine, EngineName, Points, dot, load_engine, low_precision, tracked
from ..batch import Batch
from ..field import LARGE_CHUNK, Field
from ..gradients import prepare_tracked, reserve_graph
from ..model import Model
from ..preparation import PreparedScan
from .cascade import Cascade
from .config import SparseConfig
from .losses import cascade_losses
from .orientation import NormalOrientation
from .planes import Planes
from .pointnet import PointNet
from .quiet import quiet
from .refinement import Part
from .volume import Features, Volume

SHARPNESS = 4.0  # logits climb by about eight across a voxel, which features of unit size could not give


class SparseConvONet(Model):
    Config: ClassVar[type[SparseConfig]] = SparseConfig
    exact = False  # encode in float32, as it does anyway for gradients
    # For orienting normals: turned, mirrored and scaled as in training, a scan gets its errors in other places.
    views: ClassVar[tuple[tuple[float, ...], ...]] = (1, 1, 1), (-1.25, -1.25, 1.25), (-0.8, 0.8, 0.8)

    def __init__(self, config: SparseConfig, engine: EngineName = "native") -> None:
        super().__init__(config, engine)
        width, channels = config.width, config.volume[0] if config.volume else config.width
        # Stored checkpoints and configs call it the compass.
        self.compass = (
            NormalOrientation(config.compass, config.compass_cell, config.compass_planes) if config.compass else None
        )
        self.pointnet = PointNet(2, channels)
        self.volume = Volume(config.volume, width) if config.volume else None
        self.planes = Planes(channels, config.planes, width, config.plane_pixel) if config.planes else None
        if self.volume and self.planes:
            self.context = quiet(nn.Linear(width, channels))
        self.decoder = nn.ModuleList(nn.Linear(width, outputs) for outputs in (width, width, 5))
        for hidden in (0, 1):
            nn.init.kaiming_normal_(self.decoder.get_parameter(f"{hidden}.weight"))
        quiet(self.decoder[-1], 0.1)

    @property
    def engine(self) -> Engine:
        return load_engine(self.engine_name, self.device)

    def forward(
        self,
        points: Points,
        directions: Tensor,
        guesses: Tensor,
        coarser: Features | None = None,
        guide: Points | None = None,
    ) -> Features:
        """One pass. The (N, 3) guessed normals stand in where the (N, 3) directions are zero.

        The first pass has no `coarser` one. It alone sees the whole scene, so it alone has planes. Queries read
        them, and so does its U-Net.
        """
        x, _ = self.pointnet(points, self.engine, directions, guesses * (dot(directions, directions) == 0)[:, None])
        planes = self.planes(x) if self.planes and not coarser else []
        if not self.volume:
            return Features(planes, [], [])
        if planes:
            x = x.with_features(x.features + self.context(self.engine.interpolate(planes, x.voxels.centres)))
        features = self.volume(x, coarser, guide)
        return replace(features, volumes=features.volumes + planes)

    def decode(self, features: Features, queries: Points) -> Tensor:
        """(M, 5) logits, as in `Field`."""
        return SHARPNESS * self.engine.decode(features.volumes, queries, cast(list[nn.Linear], list(self.decoder)))

    def encode(self, points: ScanLike, directions: ArrayLike | None = None, voxel_size: float | None = None) -> Field:
        """The field of a scan in any units and pose. (N, 3) `directions` are normals, or point to the sensor."""
        return self.encode_prepared(prepare_tracked(points, directions, voxel_size, self.config.finer))

    def encode_prepared(self, scan: PreparedScan, guesses: Tensor | None = None, part: Part | None = None) -> Field:
        """A `part` of a scan takes the (N, 3) `guesses` that `orient_normals` made for the whole."""
        scan = scan.to(self.device)
        reserve_graph(scan, self)
        if guesses is None:
            guesses = (
                scan.directions if scan.is_oriented else self.orient_normals(scan.points / scan.typical, scan.flip)
            )
        with low_precision(not (self.exact or tracked(scan.points, scan.directions, *self.parameters()))):
            cascade = Cascade.run(self, scan, guesses.to(self.device), part)
        return Field(
            scan.grid,
            scan.points.detach(),
            cascade.logits,
            octree=cascade.octree,
            trim=self.config.trim,
            chunk=LARGE_CHUNK,
            **scan.facts,
        )

    def orient_normals(self, xyz: Tensor, flip: bool = False) -> Tensor:
        """(N, 3) expected normals of (N, 3) points in units of their scan's typical voxel."""
        xyz = xyz.to(self.device)
        if not self.compass:
            return xyz.new_zeros(xyz.shape)
        normals = self.compass.oriented(Points.of(xyz), self.engine, xyz.new_tensor(self.views))
        return -normals if flip else normals

    def losses(self, batch: Batch, guided: bool = False) -> dict[str, Tensor]:
        """The terms to minimise. While `guided`, the band follows the true surface instead of its own predictions."""
        return cascade_losses(self, batch, guided)
