"""The sparse 3D U-Net."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import nn

from ...sparse import Conv, ConvTranspose, Residual, SparseTensor, Voxels
from .quiet import quiet

Grow = Callable[[int, SparseTensor, Voxels], Voxels]  # a level's voxels, from the output and input of the one above
Prior = Callable[[Voxels], SparseTensor]  # features for some of those voxels


class SparseUNet(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(map(Residual, channels))
        self.decoders = nn.ModuleList(map(Residual, channels))
        self.downs = nn.ModuleList(quiet(Conv(fine, coarse, size=2, stride=2)) for fine, coarse in pairwise(channels))
        self.ups = nn.ModuleList(quiet(ConvTranspose(coarse, fine)) for fine, coarse in pairwise(channels))

    def forward(self, x: SparseTensor, grow: Grow | None = None, prior: Prior | None = None) -> list[SparseTensor]:
        """Every level's output, finest first. The way up retraces the way down, unless `grow` picks its voxels.

        A `prior` is added to the second level, on both ways.
        """

        def informed(level: int, y: SparseTensor) -> SparseTensor:
            return y.add_(prior(y.voxels)) if prior is not None and level == 1 else y

        skips = [self.encoders[0](x)]
        for level, (down, encoder) in enumerate(zip(self.downs, self.encoders[1:], strict=True), start=1):
            skips.append(encoder(informed(level, down(skips[-1]))))

        top = skips[-1]
        levels = [self.decoders[-1](top.on(top.voxels.dilated()) if grow else top)]
        for level, skip in reversed(list(enumerate(skips[:-1]))):
            voxels = grow(level, levels[0], skips[level + 1].voxels) if grow else skip.voxels
            levels.insert(0, self.decoders[level](informed(level, self.ups[level](levels[0], voxels).add_(skip))))
        return levels
