"""A differentiable convolution from three kernels. Its gradients are gathers too, so no sum depends on timing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from .autograd import refuse_second_order
from .maps import Neighbours, kernel_map
from .tensor import SparseTensor, Voxels

SIZE_OF = {size**3: size for size in (1, 2, 3, 5)}  # a kernel, by its number of weights


@dataclass(frozen=True)
class Convolution:
    """An engine's `convolve`. A table is a (K, M) kernel map, and all but the bias share one type."""

    neighbours: Neighbours
    multiply: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # features, weight, bias and table to (M, C_out)
    correlate: Callable[[Tensor, Tensor, Tensor], Tensor]  # features, (M, C_out) gradient and table to (K, C_in, C_out)
    autocasts: bool = True  # or else it works in float32

    def __call__(self, x: SparseTensor, weight: Tensor, bias: Tensor, target: Voxels) -> Tensor:
        check_fit(x, weight, bias)
        dtype, processor = weight.dtype if self.autocasts else torch.float32, weight.device.type
        if self.autocasts and torch.is_autocast_enabled(processor):
            dtype = torch.get_autocast_dtype(processor)
        return _Function.apply(x.features.to(dtype), weight.to(dtype), bias, x.voxels, target, self)


def check_fit(x: SparseTensor, weight: Tensor, bias: Tensor) -> None:
    """Kernels check no bounds."""
    if len(weight) not in SIZE_OF or weight.shape[1:] != (x.features.shape[1], *bias.shape):
        raise InputError(
            f"a weight of {tuple(weight.shape)} does not fit {x.features.shape[1]} channels in and {len(bias)} out"
        )


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, source: Voxels, target: Voxels, kernels: Convolution
    ) -> Tensor:
        table = kernel_map(source, target, SIZE_OF[len(weight)], kernels.neighbours)
        ctx.save_for_backward(features if ctx.needs_input_grad[1] else None, weight)
        ctx.source, ctx.target, ctx.kernels, ctx.table = source, target, kernels, table
        return kernels.multiply(features, weight, bias, table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        (features, weight), source, target, kernels = ctx.saved_tensors, ctx.source, ctx.target, ctx.kernels
        grad, grad_features = grad.contiguous(), None
        if ctx.needs_input_grad[0]:
            # The way back is a convolution too. Among voxels of one size, each offset is undone by its opposite.
            back = (weight.flip(0) if source.cell == target.cell else weight).mT
            table = kernel_map(target, source, SIZE_OF[len(weight)], kernels.neighbours)
            grad_features = kernels.multiply(grad, back, grad.new_zeros(back.shape[2]), table)
        grad_weight = kernels.correlate(features, grad, ctx.table) if ctx.needs_input_grad[1] else None
        return grad_features, grad_weight, grad.sum(0) if ctx.needs_input_grad[2] else None, None, None, None
