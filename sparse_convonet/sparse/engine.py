"""The choice of who supplies the primitives that models are written over."""

from importlib import import_module
from typing import Any, Literal, get_args

import torch

from ..errors import InputError
from .tensor import Engine

EngineName = Literal["native", "minkowski", "triton", "reference"]
OPTIONAL = {
    "minkowski": "build it with `sparse-convonet install-minkowski`",
    "triton": "it needs Triton 3.6 or later, which a CUDA build of torch brings on Linux",
}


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
