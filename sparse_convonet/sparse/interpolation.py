"""A differentiable interpolation from two kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from . import reference
from .autograd import refuse_second_order, tracked
from .grid import Points
from .tensor import SparseTensor, Voxels


@dataclass(frozen=True)
class Interpolation:
    """An engine's `interpolate`."""

    sample: Callable[[Points, list[Voxels], Sequence[Tensor]], Tensor]  # each set's features to their (M, C) sum
    splat: Callable[[Points, list[Voxels], Tensor], list[Tensor]]  # its transpose

    def __call__(self, volumes: Sequence[SparseTensor], points: Points) -> Tensor:
        if tracked(points.xyz):  # the kernels differentiate the features alone
            return reference.interpolate(volumes, points)
        check_volumes(volumes, volumes[0].features.shape[1])
        return _Function.apply(self, points, [v.voxels for v in volumes], *(v.features for v in volumes))


def check_volumes(volumes: Sequence[SparseTensor], channels: int) -> None:
    """Kernels check no bounds."""
    if any(volume.features.shape != (len(volume.voxels), channels) for volume in volumes):
        raise ValueError(f"volumes need a row of {channels} channels for each voxel")


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: Interpolation, points: Points, sets: list[Voxels], *features: Tensor) -> Tensor:
        ctx.kernels, ctx.points, ctx.sets = kernels, points, sets
        return kernels.sample(points, sets, features)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        return None, None, None, *ctx.kernels.splat(ctx.points, ctx.sets, grad)
