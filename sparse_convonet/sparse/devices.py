"""Where the work runs."""

import os

import torch

from ..errors import InputError
from .engine import EngineName, load_engine, runs_on_cuda


def choose_device(name: str | None = None, engine: EngineName = "native") -> torch.device:
    """The named device once it has been seen to work, or else a GPU if there is one that the engine can use.

    Under torchrun, a GPU without a number is that of the process's local rank.
    """
    if name is None:
        name = "cuda" if torch.cuda.is_available() and runs_on_cuda(engine) else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        probe = torch.zeros((), dtype=torch.float64, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(f"device '{name}' cannot be used: {str(error).splitlines()[0][:120]}") from None
    load_engine(engine, probe.device)  # a missing engine is reported before any work is done
    return probe.device
