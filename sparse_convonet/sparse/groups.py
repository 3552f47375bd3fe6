"""Rows that belong together. On a CPU each job is a plain loop, several times as fast as its form in PyTorch."""

from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor

from ..compiling import kernel
from ..errors import InputError
from .autograd import tracked

Reduction = Literal["max", "mean", "sum"]


def check_reduction(reduction: Reduction) -> None:
    if reduction not in get_args(Reduction):
        raise InputError(f"unknown reduction '{reduction}': choose one of {', '.join(get_args(Reduction))}")


def reduce_by(groups: Tensor, values: Tensor, count: int, reduction: Reduction) -> Tensor:
    """(count, C) of the (N, C) values that share one of the (N,) groups; zero where there are none."""
    check_reduction(reduction)
    if reduction == "max":  # torch would share the gradient with a starting value that ties, so that is not zero
        lowest = values.new_full((count, values.shape[1]), -torch.inf)
        highest = lowest.scatter_reduce(0, groups[:, None].expand_as(values), values, "amax")
        return highest.where(highest != -torch.inf, 0)
    return sum_by(groups, values, count) if reduction == "sum" else average(values, groups, count)


def average(features: Tensor, rows: Tensor, size: int) -> Tensor:
    """(size, C) means of the (N, C) features that share a row; zero where there are none."""
    features = features.to(torch.promote_types(features.dtype, torch.float32))  # a long sum in bfloat16 stalls
    counts = sum_by(rows, features.new_ones(len(rows)), size).clamp_(min=1)
    return sum_by(rows, features, size).div_(counts[:, None])


def sum_by(groups: Tensor, values: Tensor, count: int) -> Tensor:
    """(count, ...) sums of the (N, ...) values that share one of the (N,) groups."""
    return add_rows_(values.new_zeros(count, *values.shape[1:]), groups, values)


def add_rows_(totals: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    """Add each of (N, ...) values to its row of `totals`, or to none if that is -1."""
    if not len(rows) or not len(totals):
        return totals
    values = values.to(totals.dtype)
    if not (totals.is_cpu and totals.is_contiguous() and totals.dtype in (torch.float32, torch.float64, torch.int64)):
        return totals.index_add_(0, rows.clamp(min=0), _unless_absent(values, rows))
    if tracked(totals, values):
        return _AddRows.apply(totals, rows, values)
    flat = values.detach().contiguous().view(len(rows), -1)
    _add_rows(totals.detach().view(len(totals), -1).numpy(), rows.contiguous().numpy(), flat.numpy())
    return totals


def take_rows(values: Tensor, rows: Tensor) -> Tensor:
    """`index_select` along the first axis, with `sum_by` for its gradient."""
    return _TakeRows.apply(values, rows) if tracked(values) else values.index_select(0, rows)


def _unless_absent(values: Tensor, rows: Tensor) -> Tensor:
    if rows.is_cpu and rows.min() >= 0:
        return values
    return values * (rows >= 0).view(-1, *[1] * (values.ndim - 1))


class _AddRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, totals: Tensor, rows: Tensor, values: Tensor) -> Tensor:
        ctx.mark_dirty(totals)
        ctx.save_for_backward(rows)
        return add_rows_(totals, rows, values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor]:
        (rows,) = ctx.saved_tensors
        return grad, None, _unless_absent(take_rows(grad, rows.clamp(min=0)), rows)


class _TakeRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rows: Tensor) -> Tensor:
        ctx.count = len(values)
        ctx.save_for_backward(rows)
        return values.index_select(0, rows)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (rows,) = ctx.saved_tensors
        return sum_by(rows, grad, ctx.count), None


@kernel()
def _add_rows(totals: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(rows)):
        row = rows[index]
        if row >= len(totals):
            raise IndexError
        if row >= 0:
            for column in range(values.shape[1]):
                totals[row, column] += values[index, column]


def components(groups: Tensor, count: int) -> Tensor:
    """(count,) the lowest node that each node is connected to. Each of (L, K) groups links its K nodes."""
    lowest = torch.arange(count, device=groups.device)
    if groups.is_cpu:
        _unite(lowest.numpy(), groups.contiguous().numpy())
        return lowest
    links = torch.stack([groups[:, :-1].flatten(), groups[:, 1:].flatten()])
    while links.shape[1]:
        lowest.scatter_reduce_(0, links[0].maximum(links[1]), links[0].minimum(links[1]), "amin")
        while not torch.equal(lower := lowest[lowest], lowest):
            lowest = lower
        links = lowest[links]
        links = links[:, links[0] != links[1]]
    return lowest


@kernel()
def _unite(lowest: np.ndarray, groups: np.ndarray) -> None:
    """Rem's union-find, in which a node only ever points to a lower one."""
    for group in range(len(groups)):
        for member in range(1, groups.shape[1]):
            a, b = groups[group, 0], groups[group, member]
            while lowest[a] != lowest[b]:
                if lowest[a] < lowest[b]:
                    a, b = b, a
                above, lowest[a] = lowest[a], lowest[b]
                a = above
    for node in range(len(lowest)):
        lowest[node] = lowest[lowest[node]]
