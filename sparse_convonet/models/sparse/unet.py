"""The sparse 3D U-Net."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import nn

from ...sparse import Conv, Residual, SparseTensor, Voxels

Grow = Callable[[int, SparseTensor, Voxels], Voxels]  # a level's voxels, from the output and input of the one above


class SparseUNet(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(map(Residual, channels))
        self.decoders = nn.ModuleList(map(Residual, channels))
        self.downs = nn.ModuleList(Conv(fine, coarse, size=2) for fine, coarse in pairwise(channels))
        self.ups = nn.ModuleList(Conv(coarse, fine, size=2) for fine, coarse in pairwise(channels))

    def forward(self, x: SparseTensor, grow: Grow | None = None) -> list[SparseTensor]:
        """Every level's output, finest first. The way up retraces the way down, unless `grow` picks its voxels."""
        skips = [self.encoders[0](x)]
        for down, encoder in zip(self.downs, self.encoders[1:], strict=True):
            skips.append(encoder(down(skips[-1], skips[-1].voxels.parents())))

        top = skips[-1]
        levels = [self.decoders[-1](top.on(top.voxels.dilated()) if grow else top)]
        for level, skip in reversed(list(enumerate(skips[:-1]))):
            voxels = grow(level, levels[0], skips[level + 1].voxels) if grow else skip.voxels
            levels.insert(0, self.decoders[level](self.ups[level](levels[0], voxels).add_(skip)))
        return levels
