"""ConvONet in the unit cube."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ...errors import InputError
from ...io import ScanLike
from ...sparse import EngineName
from ..batch import DenseBatch
from ..field import Field
from ..model import Model
from ..unit_cube import cube_field, points_in_cube
from .blocks import Decoder
from .config import DenseConfig
from .encoder import Grids, PointFeatures, axes_of
from .grids import FeatureGrid, Layout

SLACK = {2: 1e-5, 3: 1e-3}  # what the reference adds to the padding of a plane and of a volume
CPU_CHUNK = 4096  # queries at a time: these decoders are deep or wide, and leave the cache sooner
MESHING_BYTES, LIVE_GRIDS = 120e6, 8  # the second: how many grids of features a U-Net holds at its peak
MAX_VOXELS = 128  # along a side of an input grid


class CubeModel(Model):
    """An encoder and a decoder over whole scenes of equal size. A subclass supplies those two methods."""

    def features(self, inputs: Tensor) -> Any:
        """Whatever `decode` needs to know of (B, N, 3) points or (B, R, R, R) voxels."""
        raise NotImplementedError

    def decode(self, features: Any, queries: Tensor) -> Tensor:
        """(B, M) logits at (B, M, 3) places."""
        raise NotImplementedError

    def memory(self, points: Tensor) -> float:
        """Bytes while (N, 3) points are encoded and their field is meshed."""
        return MESHING_BYTES

    def encode(self, points: ScanLike) -> Field:
        """The field of (N, 3) points in the unit cube or, for a voxel model, of an (R, R, R) grid that fills it."""
        inputs = (_as_voxels if self.input == "voxels" else points_in_cube)(points).to(self.device)
        features, near = self.features(inputs[None]), inputs if inputs.ndim == 2 else _places(inputs)[inputs > 0]

        def logits(xyz: Tensor) -> Tensor:
            chunks = xyz.split(CPU_CHUNK) if xyz.is_cpu else [xyz]
            return torch.cat([self.decode(features, chunk[None])[0] for chunk in chunks])

        return cube_field(self.config, near, logits)

    def losses(self, batch: DenseBatch, guided: bool = False) -> dict[str, Tensor]:
        return batch.losses(self.decode(self.features(batch.inputs), batch.queries))


class ConvONet(CubeModel):
    Config = DenseConfig

    def __init__(self, config: DenseConfig, engine: EngineName = "native") -> None:
        super().__init__(config, engine)
        if config.input == "voxels":
            self.embed = nn.Conv3d(1, config.width, config.voxel_kernel, padding="same")
        else:
            self.pointnet = PointFeatures(config)
        self.grids, self.decoder = Grids(config), Decoder(config.decoder, config.width)

    def memory(self, points: Tensor) -> float:
        volume = self.config.volume
        features = volume.resolution**3 * max(self.config.width, volume.channels) if volume else 0
        return super().memory(points) + 4 * LIVE_GRIDS * features

    def features(self, inputs: Tensor) -> list[FeatureGrid]:
        count, layouts = len(inputs), list(map(self._layout, axes_of(self.config)))
        xyz = inputs if inputs.ndim == 3 else _places(inputs[0]).view(1, -1, 3).expand(count, -1, -1)
        scenes = torch.arange(count, device=xyz.device).repeat_interleave(xyz.shape[1])
        cells = [layout.cells(xyz.flatten(0, 1), scenes) for layout in layouts]
        if self.input == "voxels":
            features = self.embed(inputs[:, None]).relu_().movedim(1, -1).flatten(0, 3)
        else:
            features = self.pointnet.features(xyz.flatten(0, 1), cells)
        return self.grids(features, layouts, cells, count)

    def decode(self, features: list[FeatureGrid], queries: Tensor) -> Tensor:
        return self.decoder(queries, sum(grid.read(queries, self.config.sampling) for grid in features))

    def _layout(self, axes: list[int]) -> Layout:
        grid, slack = self.config.planes if len(axes) == 2 else self.config.volume, SLACK[len(axes)]
        centre = torch.zeros(1, 3, device=self.device)
        return Layout(axes, grid.resolution, centre, 1 + self.config.padding + slack, slack)


def _places(voxels: Tensor) -> Tensor:
    """(X, Y, Z, 3). The reference puts the outermost voxels on the unit cube's faces."""
    lines = [torch.linspace(-0.5, 0.5, side, device=voxels.device) for side in voxels.shape]
    return torch.stack(torch.meshgrid(lines, indexing="ij"), dim=-1)


def _as_voxels(values: ArrayLike) -> Tensor:
    voxels = values.float() if isinstance(values, Tensor) else torch.from_numpy(np.array(values, np.float32))
    if voxels.ndim != 3 or len(set(voxels.shape)) > 1 or not 1 < len(voxels) <= MAX_VOXELS:
        raise InputError(f"this model takes a cube of at most {MAX_VOXELS} voxels a side, not {tuple(voxels.shape)}")
    return voxels
