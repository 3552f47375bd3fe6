"""The primitives that models are written over, and the choice of who supplies them."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Literal, Protocol, get_args

import torch
from torch import Tensor

from ..errors import InputError

if TYPE_CHECKING:
    from .grid import Points
    from .tensor import SparseTensor
    from .voxels import Voxels

EngineName = Literal["native", "reference"]


class Engine(Protocol):
    """A module with these two functions, both differentiable."""

    def convolve(self, x: SparseTensor, weight: Tensor, bias: Tensor, target: Voxels) -> Tensor:
        """The (len(target), C_out) convolution of `x` with a (K, C_in, C_out) weight.

        Onto `x.voxels` themselves it is a 3x3x3 submanifold convolution; onto voxels twice as large, a 2x2x2
        convolution with stride 2; onto voxels half as large, the transpose of that.
        """

    def interpolate(self, volumes: Sequence[SparseTensor], points: Points) -> Tensor:
        """The (M, C) sum of the volumes' trilinear samples. Features sit at voxel centres; absent ones are zero."""


def load_engine(name: EngineName, device: torch.device) -> Engine:
    """`native` means the fused kernels on a CPU, and the PyTorch reference on any other device."""
    if name not in get_args(EngineName):
        raise InputError(f"unknown engine '{name}': choose {' or '.join(get_args(EngineName))}")
    module = "cpu" if name == "native" and device.type == "cpu" else "reference"
    return import_module(f"{__package__}.{module}")


def runs_on_cuda(name: EngineName) -> bool:
    return True
