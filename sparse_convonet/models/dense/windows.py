"""The fully convolutional ConvONet: trained on crops, and run on scenes of any size by overlapping windows."""

import math

import torch
from torch import Tensor

from ...errors import InputError
from ...io import ScanLike
from ...sparse import EngineName
from ..batch import DenseBatch
from ..field import Field
from ..model import Model
from ..unit_cube import bounded_field, finite_points, points_in_cube
from .blocks import Decoder
from .config import WindowsConfig
from .encoder import Grids, PointFeatures, axes_of
from .grids import FeatureGrid, Layout

MARGIN = 0.01  # around the points, where the reference's windows begin
MAX_WINDOWS = 2000
MAX_VOXELS_OUT = 100_000  # from the origin: float32 no longer knows a farther point's place in its voxel
WAVES = 10


class SlidingWindows(Model):
    Config = WindowsConfig

    def __init__(self, config: WindowsConfig, engine: EngineName = "native") -> None:
        super().__init__(config, engine)
        channels = 6 * WAVES if config.position == "waves" else 3
        self.pointnet, self.grids = PointFeatures(config, channels), Grids(config)
        self.decoder = Decoder(config.decoder, config.width, channels)

    def features(self, points: Tensor, centres: Tensor, resolution: int | None = None) -> list[FeatureGrid]:
        """One window for each scene of (B, N, 3) points, around (B, 3) centres. Points outside it are ignored."""
        resolution = resolution or self.config.grids[0].resolution
        side = resolution * self.config.voxel_size
        layouts = [Layout(axes, resolution, centres, side) for axes in axes_of(self.config)]
        inside = (points - centres[:, None]).abs().amax(2) <= side / 2
        xyz, scenes = points[inside], inside.nonzero()[:, 0]
        cells = [layout.cells(xyz, scenes) for layout in layouts]
        return self.grids(self.pointnet.features(self._position(xyz), cells), layouts, cells, len(points))

    def decode(self, features: list[FeatureGrid], queries: Tensor) -> Tensor:
        """(B, M) logits at (B, M, 3) places."""
        return self.decoder(self._position(queries), sum(grid.read(queries, self.config.sampling) for grid in features))

    def tiling(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The (2, 3) box around (N, 3) points, and the (X, Y, Z, 3) lowest corners of the windows that cover it."""
        box, side = torch.stack([points.amin(0) - MARGIN, points.amax(0) + MARGIN]), self._side
        counts = ((box[1] - box[0]) / side).ceil()
        if counts.prod() > MAX_WINDOWS or box.abs().max() > MAX_VOXELS_OUT * self.config.voxel_size:
            raise InputError(
                f"this model takes up to {MAX_WINDOWS:,} windows of {side:g} m near the origin, and these points "
                f"span {box.min():.3g} to {box.max():.3g}: are they in metres?"
            )
        lines = [torch.arange(count, device=points.device) for count in counts.tolist()]
        return box, box[0] + side * torch.stack(torch.meshgrid(lines, indexing="ij"), dim=-1)

    def memory(self, points: Tensor) -> float:
        """Bytes: the kept features of the whole box, and one window's work."""
        voxels = (self.tiling(points)[0].diff(dim=0) / self.config.voxel_size + 8).prod().item()
        return 4 * self.config.width * (voxels + 10 * self.config.grids[0].resolution ** 3) * bool(self.config.volume)

    def encode(self, points: ScanLike) -> Field:
        xyz = (finite_points if self.frame == "metres" else points_in_cube)(points).to(self.device)
        (box, corners), side, size = self.tiling(xyz.detach()), self._side, self.config.voxel_size
        reach = box + box.new_tensor([[-2 * size], [2 * size]])  # room to close the backs of walls

        def window(low: Tensor) -> list[FeatureGrid]:
            kept = low - 2 * size, (low + side + size).minimum(reach[1])
            return [grid.cut(*kept) for grid in self.features(xyz[None], low[None] + side / 2)]

        windows, counts = list(map(window, corners.flatten(0, 2))), xyz.new_tensor(corners.shape[:3])

        def logits(queries: Tensor) -> Tensor:
            x, y, z = ((queries - box[0]) / side).floor().clamp(min=0).minimum(counts - 1).T
            owners, result = ((x * counts[1] + y) * counts[2] + z).long(), queries.new_empty(len(queries))
            for owner in owners.unique().tolist():
                result[owners == owner] = self.decode(windows[owner], queries[None, owners == owner])[0]
            return result

        return bounded_field(reach, size, self.config.threshold, xyz, logits)

    def losses(self, batch: DenseBatch, guided: bool = False) -> dict[str, Tensor]:
        features = self.features(batch.inputs, batch.centres, self.config.crop_resolution)
        return batch.losses(self.decode(features, batch.queries))

    @property
    def _side(self) -> float:
        return self.config.window * self.config.voxel_size

    def _position(self, xyz: Tensor) -> Tensor:
        if self.config.position == "global":
            return xyz
        local = xyz % self.config.voxel_size / self.config.voxel_size
        if self.config.position == "local":
            return local
        angles = (2 * local - 1)[..., None, :] * (math.pi * 2 ** torch.arange(WAVES, device=xyz.device))[:, None]
        return torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(-2)
