"""PointConv: a query reads the PointNet++ features of the input points, weighted by a Gaussian kernel."""

from contextlib import nullcontext
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

from ...sparse import EngineName, tracked
from ..dense import CubeModel
from ..dense.blocks import Decoder
from ..dense.config import DecoderConfig
from ..model import Width
from ..unit_cube import CubeConfig
from .pointnet2 import PointNet2


class PointConvConfig(CubeConfig):
    kind: str = "pointconv"
    input: Literal["points", "partial"] = "points"
    width: int = Field(default=32, ge=4, le=1024)
    spread: float = Field(default=0.2, gt=0)  # a point at distance d weighs exp(-(d / spread)^2)
    decoder_width: Width = 256


class PointConv(CubeModel):
    Config = PointConvConfig

    def __init__(self, config: PointConvConfig, engine: EngineName = "native") -> None:
        super().__init__(config, engine)
        self.pointnet = PointNet2(config.width)
        self.decoder = Decoder(DecoderConfig(width=config.decoder_width), config.width)

    def features(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return inputs, self.pointnet(inputs)

    def decode(self, features: tuple[Tensor, Tensor], queries: Tensor) -> Tensor:
        return self.decoder(queries, gaussian_mean(queries, *features, self.config.spread))


def gaussian_mean(queries: Tensor, points: Tensor, features: Tensor, spread: float) -> Tensor:
    """(B, M, C) from (B, N, C). Normalised Gaussian weights are a softmax of 2 q.p - p.p, so attention computes them.

    Its fused kernel never stores the (M, N) weights, but wants queries and keys as wide as the features. It has no
    second derivative, so queries that ask for gradients get the plain one.
    """
    padding = 0, features.shape[2] - 4
    asked = pad(pad(2 * queries, (0, 1), value=1), padding)
    keys = pad(torch.cat([points, -points.square().sum(2, keepdim=True)], dim=2), padding)
    kernel = sdpa_kernel(SDPBackend.MATH) if tracked(queries) else nullcontext()
    with torch.autocast(queries.device.type, enabled=False), kernel:
        asked, keys, values = (x.float()[:, None] for x in (asked, keys, features))
        return scaled_dot_product_attention(asked, keys, values, scale=spread**-2)[:, 0]
