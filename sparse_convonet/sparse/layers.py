"""Layers on sparse tensors."""

from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from . import keys, reference
from .groups import Reduction, check_reduction, reduce_by
from .maps import check_kernel, kernel_map
from .tensor import SparseTensor, Voxels


class _Kernel(nn.Module):
    """A (size**3, C_in, C_out) weight, with its offsets in the order of conv3d's, and perhaps a bias."""

    def __init__(self, channels_in: int, channels_out: int, size: int, stride: int, bias: bool, gain: float) -> None:
        super().__init__()
        check_kernel(size, stride)
        if min(channels_in, channels_out) < 1:
            raise InputError(f"a layer needs at least one channel each way, not {channels_in} and {channels_out}")
        self.size, self.stride = size, stride
        neighbours = max(size**3 / 2, 1)  # about half of a kernel is occupied on a surface
        deviation = gain / (neighbours * channels_in) ** 0.5
        self.weight = nn.Parameter(torch.empty(size**3, channels_in, channels_out).normal_(std=deviation))
        self.bias = nn.Parameter(torch.zeros(channels_out)) if bias else None

    def extra_repr(self) -> str:
        _, channels_in, channels_out = self.weight.shape
        return f"{channels_in}, {channels_out}, size={self.size}, stride={self.stride}, bias={self.bias is not None}"

    def _onto(self, target: Voxels, x: SparseTensor, scale: float) -> SparseTensor:
        if target.cell != (cell := tuple(scale * side for side in x.voxels.cell)):
            raise InputError(f"this layer's target must have voxels of {cell}, not {target.cell}")
        bias = self.weight.new_zeros(self.weight.shape[2]) if self.bias is None else self.bias
        return SparseTensor(target, target.engine.convolve(x, self.weight, bias, target))


class Conv(_Kernel):
    """Size 1, 3 or 5 at stride 1, which stays on its input's voxels; 2 or 3 at stride 2, which goes to its parents."""

    def __init__(
        self, channels_in: int, channels_out: int, size: int = 3, stride: int = 1, bias: bool = True, gain: float = 1
    ) -> None:
        super().__init__(channels_in, channels_out, size, stride, bias, gain)

    def forward(self, x: SparseTensor, target: Voxels | None = None) -> SparseTensor:
        """A `target` replaces those voxels with others of their size."""
        return self._onto(_strided(x.voxels, self.stride) if target is None else target, x, self.stride)


class ConvTranspose(_Kernel):
    """Size 2 or 3 at stride 2, onto given voxels that are half as large, such as those of a skip connection."""

    def __init__(
        self, channels_in: int, channels_out: int, size: int = 2, stride: int = 2, bias: bool = True, gain: float = 1
    ) -> None:
        if stride != 2:
            raise InputError(f"a transposed convolution has stride 2, not {stride}")
        super().__init__(channels_in, channels_out, size, stride, bias, gain)

    def forward(self, x: SparseTensor, target: Voxels) -> SparseTensor:
        return self._onto(target, x, 0.5)


class GenerativeConvTranspose(ConvTranspose):
    """Onto all the voxels half as large that its kernel reaches."""

    def forward(self, x: SparseTensor) -> SparseTensor:  # type: ignore[override]
        if (x.voxels.coordinates.abs() > keys.REACH // 2).any():
            raise InputError(f"voxels half as large would lie over {keys.REACH:,} of them from the origin")
        reached = keys.spread(keys.doubled(x.voxels.keys), keys.offsets(self.size))
        return super().forward(x, x.voxels.with_keys(reached, 0.5))


class Pool(nn.Module):
    """The maximum, mean or sum of the voxels that are present under a kernel. Sizes and strides are as in `Conv`."""

    def __init__(self, reduction: Reduction = "max", size: int = 2, stride: int = 2) -> None:
        super().__init__()
        check_reduction(reduction)
        check_kernel(size, stride)
        self.reduction, self.size, self.stride = reduction, size, stride

    def forward(self, x: SparseTensor) -> SparseTensor:
        target = _strided(x.voxels, self.stride)
        table = kernel_map(x.voxels, target, self.size, reference.neighbours)
        offsets, rows = torch.nonzero(table >= 0, as_tuple=True)
        read = x.features.index_select(0, table[offsets, rows])
        return SparseTensor(target, reduce_by(rows, read, len(target), self.reduction))


class GlobalPool(nn.Module):
    """The maximum, mean or sum over each scene."""

    def __init__(self, reduction: Reduction = "mean") -> None:
        super().__init__()
        check_reduction(reduction)
        self.reduction = reduction

    def forward(self, x: SparseTensor, scenes: int | None = None) -> Tensor:
        """(scenes, C), with zeros for an empty one. By default they end with the last that has voxels."""
        least = int(x.voxels.batch[-1]) + 1 if len(x.voxels) else 0
        if scenes is not None and scenes < least:
            raise InputError(f"this batch has at least {least} scenes, not {scenes}")
        return reduce_by(x.voxels.batch, x.features, scenes or least, self.reduction)


class PerVoxel(nn.Sequential):
    """Any of torch's layers for (N, C), such as `Linear`, `BatchNorm1d` and `ReLU`, on a sparse tensor's features."""

    def forward(self, x: SparseTensor) -> Any:
        return x.with_features(super().forward(x.features))


class Residual(nn.Module):
    """Two convolutions on a side branch. Norms are per voxel, so far geometry cannot change near geometry."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = Conv(channels, channels, gain=2**0.5)
        self.second = Conv(channels, channels, gain=0.3)

    def forward(self, x: SparseTensor) -> SparseTensor:
        branch = self.second(_activate(self.first(_activate(x))))
        return x.with_features(branch.features.add_(x.features))


def cat(first: SparseTensor, *others: SparseTensor) -> SparseTensor:
    """Their channels side by side, on the first one's voxels."""
    return first.with_features(torch.cat([x.on(first.voxels).features for x in (first, *others)], dim=1))


def _strided(voxels: Voxels, stride: int) -> Voxels:
    return voxels.parents() if stride == 2 else voxels


def _activate(x: SparseTensor) -> SparseTensor:
    return x.with_features(x.voxels.engine.activate(x.features))
