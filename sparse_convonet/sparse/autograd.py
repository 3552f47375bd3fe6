"""Who asks for gradients, and which can be differentiated again."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..errors import InputError


def tracked(*values: Any) -> bool:
    """Whether what is computed from these values now would get a graph."""
    return torch.is_grad_enabled() and any(isinstance(value, Tensor) and value.requires_grad for value in values)


def refuse_second_order(*_: Any) -> None:
    """For a backward pass that builds no graph. Torch's `once_differentiable` lets `grad` drop such terms silently."""
    if torch.is_grad_enabled():
        raise InputError("create_graph=True works for gradients in the queries, but not through the sparse layers")


def blend(features: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """(M, C) sums of (M, K) rows of (N, C) features, times (M, K) weights. A gradient in those has one in turn."""
    if tracked(weights):
        return _Blend.apply(features, rows, weights)
    return embedding_bag(rows, features, mode="sum", per_sample_weights=weights)


class _Blend(torch.autograd.Function):
    """Torch's `embedding_bag`, which needs no (M, K, C) tensor, but has no second derivative of its own."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(features, rows, weights)
        return blend(features.detach(), rows, weights)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (features, rows, weights), grad_features, grad_weights = ctx.saved_tensors, None, None
        if ctx.needs_input_grad[0]:
            grad_features = torch.zeros_like(features)
            for column, weight in zip(rows.T, weights.T, strict=True):
                grad_features.index_add_(0, column, weight[:, None] * grad)
        if ctx.needs_input_grad[2]:
            grad_weights = torch.stack([(features.index_select(0, column) * grad).sum(1) for column in rows.T], dim=1)
        return grad_features, None, grad_weights
