"""The fully connected parts, which the baselines use too."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from .config import DecoderConfig


class ResNetBlock(nn.Module):
    def __init__(self, channels_in: int, channels: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(channels_in, channels), nn.Linear(channels, channels)
        self.shortcut = nn.Linear(channels_in, channels, bias=False) if channels_in != channels else nn.Identity()
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.second(self.first(x.relu()).relu_())


class PoolingPointNet(nn.Module):
    """Between blocks, each point's features are joined by features pooled over some of the other points."""

    def __init__(self, channels_in: int, width: int, blocks: int, channels_out: int) -> None:
        super().__init__()
        self.embed = nn.Linear(channels_in, 2 * width)
        self.blocks = nn.ModuleList(ResNetBlock(2 * width, width) for _ in range(blocks))
        self.out = nn.Linear(width, channels_out)

    def forward(self, inputs: Tensor, pool: Callable[[Tensor], Tensor]) -> Tensor:
        """(..., width) for (..., channels_in). The caller applies `out`, before or after a last pooling."""
        x = self.blocks[0](self.embed(inputs))
        for block in self.blocks[1:]:
            x = block(torch.cat([x, pool(x)], dim=-1))
        return x


class Decoder(nn.Module):
    def __init__(self, config: DecoderConfig, features: int, channels_in: int = 3) -> None:
        super().__init__()
        self.slope = 0.2 if config.leaky else 0.0
        self.embed = nn.Linear(channels_in, config.width)
        self.reads = nn.ModuleList(nn.Linear(features, config.width) for _ in range(config.blocks))
        self.blocks = nn.ModuleList(ResNetBlock(config.width, config.width) for _ in range(config.blocks))
        self.out = nn.Linear(config.width, 1)

    def forward(self, places: Tensor, features: Tensor) -> Tensor:
        """(B, M) logits from (B, M, channels_in) places and the (B, M, C) features there."""
        x, features = self.embed(places), features.contiguous()
        for read, block in zip(self.reads, self.blocks, strict=True):
            x = block(x + read(features))
        return self.out(leaky_relu(x, self.slope))[..., 0]
