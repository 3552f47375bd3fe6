"""A differentiable convolution from three kernels. Its gradients are gathers too, so no sum depends on timing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .maps import kernel_map
from .tensor import SparseTensor
from .voxels import Voxels


@dataclass(frozen=True)
class Convolution:
    """An engine's `convolve`. A table is a (K, M) kernel map, and all but the bias share one type."""

    neighbours: Callable[[Voxels], Tensor]  # the (27, N) table of a set with itself
    multiply: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # features, weight, bias and table to (M, C_out)
    correlate: Callable[[Tensor, Tensor, Tensor], Tensor]  # features, (M, C_out) gradient and table to (K, C_in, C_out)
    autocasts: bool = True  # or else it works in float32

    def __call__(self, x: SparseTensor, weight: Tensor, bias: Tensor, target: Voxels) -> Tensor:
        check_fit(x, weight, bias, target)
        dtype, processor = weight.dtype if self.autocasts else torch.float32, weight.device.type
        if self.autocasts and torch.is_autocast_enabled(processor):
            dtype = torch.get_autocast_dtype(processor)
        return _Function.apply(x.features.to(dtype), weight.to(dtype), bias, x.voxels, target, self)


def check_fit(x: SparseTensor, weight: Tensor, bias: Tensor, target: Voxels) -> None:
    """Kernels check no bounds."""
    offsets = 27 if target is x.voxels else 8
    if len(x.features) != len(x.voxels) or weight.shape != (offsets, *x.features.shape[1:], *bias.shape):
        raise ValueError(f"a weight of {weight.shape} does not fit these features, voxels and bias")


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, source: Voxels, target: Voxels, kernels: Convolution
    ) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.source, ctx.target, ctx.kernels = source, target, kernels
        return kernels.multiply(features, weight, bias, kernel_map(source, target, kernels.neighbours))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (features, weight), source, target, kernels = ctx.saved_tensors, ctx.source, ctx.target, ctx.kernels
        # The way back is a convolution too. Among the same voxels, each offset is undone by its opposite.
        back, grad = (weight.flip(0) if source is target else weight).mT, grad.contiguous()
        forwards, backwards = (kernel_map(*way, kernels.neighbours) for way in [(source, target), (target, source)])
        grad_features = kernels.multiply(grad, back, grad.new_zeros(back.shape[2]), backwards)
        return grad_features, kernels.correlate(features, grad, forwards), grad.sum(0), None, None, None
