"""Points or voxels to planes and a volume of features."""

import torch
from torch import Tensor, nn

from .blocks import PoolingPointNet
from .config import DenseConfig
from .grids import FeatureGrid, Layout
from .unets import PlaneUNet, VolumeUNet


class PointFeatures(PoolingPointNet):
    def __init__(self, config: DenseConfig, channels_in: int = 3) -> None:
        super().__init__(channels_in, config.pointnet_width, config.pointnet_blocks, config.width)
        self.reduction = "amax" if config.pooling == "max" else "mean"

    def features(self, inputs: Tensor, cells: list[Tensor]) -> Tensor:
        """(N, C) for (N, channels_in). A point pools with those in its cell of each plane or volume."""
        groups = [index.unique(return_inverse=True) for index in cells]

        def pool_in(x: Tensor, filled: Tensor, rows: Tensor) -> Tensor:
            empty, index = x.new_zeros(len(filled), x.shape[1]), rows[:, None].expand_as(x)
            return empty.scatter_reduce(0, index, x, self.reduction, include_self=False).index_select(0, rows)

        return self.out(self(inputs, lambda x: sum(pool_in(x, *group) for group in groups)))


class Grids(nn.Module):
    """Averages features into cells, and runs the U-Nets. All planes share one."""

    def __init__(self, config: DenseConfig) -> None:
        super().__init__()
        planes, volume = config.planes, config.volume
        self.planes = PlaneUNet(config.width, planes) if planes and planes.levels else nn.Identity()
        self.volume = VolumeUNet(config.width, volume) if volume and volume.levels else nn.Identity()

    def forward(self, features: Tensor, layouts: list[Layout], cells: list[Tensor], count: int) -> list[FeatureGrid]:
        """From (N, C) features of `count` scenes, and their (N,) cells in each layout, planes first."""
        values = [layout.scatter(features, index, count) for layout, index in zip(layouts, cells, strict=True)]
        planes = [value for value in values if value.ndim == 4]
        outputs = list(self.planes(torch.cat(planes)).split(count)) if planes else []
        outputs += map(self.volume, values[len(planes) :])
        return list(map(FeatureGrid, layouts, outputs))


def axes_of(config: DenseConfig) -> list[list[int]]:
    """The axes of each plane, and then of the volume."""
    names = [*(config.planes.axes if config.planes else ()), *(["xyz"] if config.volume else [])]
    return [["xyz".index(letter) for letter in name] for name in names]
