"""Occupancy Networks (Mescheder et al., 2019): one code for the whole scene."""

from typing import Literal

from pydantic import Field
from torch import Tensor, nn

from ...sparse import EngineName
from ..dense import CubeModel
from ..dense.blocks import PoolingPointNet
from ..model import Width
from ..unit_cube import CubeConfig


class ONetConfig(CubeConfig):
    kind: str = "onet"
    input: Literal["points", "partial"] = "points"
    code: Width = 512
    pointnet_width: Width = 512
    decoder_width: Width = 256
    blocks: int = Field(default=5, gt=0, le=32)


class ConditionalNorm(nn.Module):
    """Batch normalisation whose scale and shift come from the code, and a ReLU."""

    def __init__(self, code: int, channels: int) -> None:
        super().__init__()
        self.norm, self.condition = nn.BatchNorm1d(channels, affine=False), nn.Linear(code, 2 * channels)
        nn.init.zeros_(self.condition.weight)
        nn.init.zeros_(self.condition.bias)

    def forward(self, x: Tensor, code: Tensor) -> Tensor:
        """(B, M, C) and (B, code) to (B, M, C)."""
        scale, shift = self.condition(code)[:, None].chunk(2, dim=2)
        return shift.addcmul(1 + scale, self.norm(x.flatten(0, 1)).view_as(x)).relu_()


class ConditionalBlock(nn.Module):
    def __init__(self, code: int, channels: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(ConditionalNorm(code, channels) for _ in range(2))
        self.first, self.second = nn.Linear(channels, channels), nn.Linear(channels, channels)
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor, code: Tensor) -> Tensor:
        return x + self.second(self.norms[1](self.first(self.norms[0](x, code)), code))


class ONet(CubeModel):
    Config = ONetConfig

    def __init__(self, config: ONetConfig, engine: EngineName = "native") -> None:
        super().__init__(config, engine)
        width = config.decoder_width
        self.pointnet = PoolingPointNet(3, config.pointnet_width, config.blocks, config.code)
        self.embed = nn.Linear(3, width)
        self.blocks = nn.ModuleList(ConditionalBlock(config.code, width) for _ in range(config.blocks))
        self.norm, self.out = ConditionalNorm(config.code, width), nn.Linear(width, 1)

    def features(self, inputs: Tensor) -> Tensor:
        """The (B, code) codes."""
        x = self.pointnet(inputs, lambda x: x.max(1, keepdim=True).values.expand_as(x))
        return self.pointnet.out(x.max(1).values.relu())

    def decode(self, features: Tensor, queries: Tensor) -> Tensor:
        x = self.embed(queries)
        for block in self.blocks:
            x = block(x, features)
        return self.out(self.norm(x, features))[..., 0]
