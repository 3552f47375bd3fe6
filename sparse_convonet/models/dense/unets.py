"""The U-Nets that run over planes and volumes."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d, max_pool3d

from .config import PlanesConfig, UNetConfig

GROUPS = 8


class PlaneUNet(nn.Module):
    def __init__(self, width: int, config: PlanesConfig) -> None:
        super().__init__()
        channels = [config.channels << level for level in range(config.levels)]
        rising, self.concat = list(pairwise(reversed(channels))), config.merge == "concat"
        self.downs = nn.ModuleList(_plane_block(above, level) for above, level in pairwise([width, *channels]))
        self.raises = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, stride=2) for coarse, fine in rising)
        self.ups = nn.ModuleList(_plane_block(coarse if self.concat else fine, fine) for coarse, fine in rising)
        self.out = nn.Conv2d(channels[0], width, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.xavier_normal_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        """(B, C, H, W) to the same shape."""
        skips = [self.downs[0](x)]
        for down in self.downs[1:]:
            skips.append(down(max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for rise, up in zip(self.raises, self.ups, strict=True):
            x = up(torch.cat([rise(x), skips.pop()], dim=1) if self.concat else rise(x) + skips.pop())
        return self.out(x)


class VolumeUNet(nn.Module):
    def __init__(self, width: int, config: UNetConfig) -> None:
        super().__init__()
        channels = [config.channels << level for level in range(config.levels)]
        falling, rising = pairwise([width, *channels]), pairwise(reversed(channels))
        self.downs = nn.ModuleList(_volume_block(above, max(above, level // 2), level) for above, level in falling)
        self.ups = nn.ModuleList(_volume_block(coarse + fine, fine, fine) for coarse, fine in rising)
        self.out = nn.Conv3d(channels[0], width, 1)

    def forward(self, x: Tensor) -> Tensor:
        """(B, C, D, H, W) to the same shape."""
        skips = [self.downs[0](x)]
        for down in self.downs[1:]:
            skips.append(down(max_pool3d(skips[-1], 2)))
        x = skips.pop()
        for up in self.ups:
            x = up(torch.cat([skips[-1], interpolate(x, skips.pop().shape[2:])], dim=1))
        return self.out(x)


class GroupNorm(nn.GroupNorm):
    """With channels last, torch's CPU kernel sums a large volume too roughly to match the reference."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.contiguous()).contiguous(memory_format=torch.channels_last_3d)


def _plane_block(channels_in: int, channels: int) -> nn.Sequential:
    first, second = (nn.Conv2d(source, channels, 3, padding=1) for source in (channels_in, channels))
    return nn.Sequential(first, nn.ReLU(True), second, nn.ReLU(True))


def _volume_block(*channels: int) -> nn.Sequential:
    block = nn.Sequential()
    for source, target in pairwise(channels):
        block.append(GroupNorm(1 if source % GROUPS else GROUPS, source))
        block.append(nn.Conv3d(source, target, 3, padding=1, bias=False)).append(nn.ReLU(True))
    return block
