"""The primitives that models are written over, and the choice of who supplies them."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

import torch
from torch import Tensor, nn

from ..errors import InputError

if TYPE_CHECKING:
    from .grid import Points
    from .tensor import SparseTensor
    from .voxels import Voxels

EngineName = Literal["native", "minkowski", "triton", "reference"]
OPTIONAL = {
    "minkowski": "build it with `sparse-convonet install-minkowski`",
    "triton": "it needs Triton 3.6 or later, which a CUDA build of torch brings on Linux",
}


class Engine(Protocol):
    """A module with these four functions, all differentiable."""

    def activate(self, features: Tensor) -> Tensor:
        """Each row of (N, C) features normalised to mean 0 and variance 1, then a leaky ReLU."""

    def convolve(self, x: SparseTensor, weight: Tensor, bias: Tensor, target: Voxels) -> Tensor:
        """The (len(target), C_out) convolution of `x` with a (K, C_in, C_out) weight.

        Onto `x.voxels` themselves it is a 3x3x3 submanifold convolution; onto voxels twice as large, a 2x2x2
        convolution with stride 2; onto voxels half as large, the transpose of that.
        """

    def interpolate(self, volumes: Sequence[SparseTensor], points: Points) -> Tensor:
        """The (M, C) sum of the volumes' trilinear samples. Features sit at voxel centres; absent ones are zero."""

    def decode(self, volumes: Sequence[SparseTensor], points: Points, layers: Sequence[nn.Linear]) -> Tensor:
        """Those samples through linear layers, with a leaky ReLU between each and the next."""


def load_engine(name: EngineName, device: torch.device) -> Engine:
    """`native` means the fused kernels on a CPU, and the PyTorch reference on any other device."""
    if name not in get_args(EngineName):
        raise InputError(f"unknown engine '{name}': choose one of {', '.join(get_args(EngineName))}")
    if name in OPTIONAL and device.type != "cpu" and not (device.type == "cuda" and runs_on_cuda(name)):
        raise InputError(f"this installation of the {name} engine cannot run on '{device}': {OPTIONAL[name]}")
    if name == "triton" and device.type == "cpu" and not _module(name).INTERPRETED:
        raise InputError("the triton engine needs a CUDA device, or TRITON_INTERPRET=1 to test it on a CPU")
    return _module(name if name != "native" else "cpu" if device.type == "cpu" else "reference")


def runs_on_cuda(name: EngineName) -> bool:
    return name != "minkowski" or _module(name).CUDA


def _module(name: str) -> Any:
    try:
        return import_module(f"{__package__}.{'minkowski.engine' if name == 'minkowski' else name}")
    except ImportError as error:  # a build for another torch fails in this way too
        if name not in OPTIONAL:
            raise
        raise InputError(f"the {name} engine cannot be loaded ({error}): {OPTIONAL[name]}") from None
