"""Learned layers on sparse tensors."""

import torch
from torch import nn

from .tensor import SparseTensor
from .voxels import Voxels


class Conv(nn.Module):
    """Size 3 stays on its input's voxels. Size 2 goes to `target`: strided to parents, or transposed to children."""

    def __init__(self, channels_in: int, channels_out: int, size: int = 3, gain: float = 1.0) -> None:
        super().__init__()
        neighbours = size**3 / 2  # about half of a kernel is occupied on a surface
        deviation = gain / (neighbours * channels_in) ** 0.5
        self.weight = nn.Parameter(torch.empty(size**3, channels_in, channels_out).normal_(std=deviation))
        self.bias = nn.Parameter(torch.zeros(channels_out))

    def forward(self, x: SparseTensor, target: Voxels | None = None) -> SparseTensor:
        target = x.voxels if target is None else target
        return SparseTensor(target, target.engine.convolve(x, self.weight, self.bias, target))


class Residual(nn.Module):
    """Two convolutions on a side branch. Norms are per voxel, so far geometry cannot change near geometry."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = Conv(channels, channels, gain=2**0.5)
        self.second = Conv(channels, channels, gain=0.3)

    def forward(self, x: SparseTensor) -> SparseTensor:
        branch = self.second(_activate(self.first(_activate(x))))
        return x.with_features(branch.features.add_(x.features))


def _activate(x: SparseTensor) -> SparseTensor:
    return x.with_features(x.voxels.engine.activate(x.features))
