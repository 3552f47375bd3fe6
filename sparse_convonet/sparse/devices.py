"""Where the work runs."""

import logging
import os

import torch

from ..errors import InputError
from .engine import EngineName, load_engine, runs_on_cuda

# Bytes of a pass on a GPU for each on a CPU: 1.5 for the reference engine, doubled for larger batches of queries.
GPU_APPETITE = 3


def choose_device(name: str | None = None, engine: EngineName = "native") -> torch.device:
    """The named device once it has been seen to work, or else a GPU if there is one that the engine can run on.

    Under torchrun, a GPU without a number is that of the process's local rank. Ranks share GPUs if there are too few.
    """
    if name is None and torch.cuda.is_available() and runs_on_cuda(engine):
        try:
            return choose_device("cuda", engine)
        except InputError as error:  # too old or too new for this torch, full, or another process's
            logging.getLogger(__name__).warning(f"{error}; using the CPU")
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{int(os.environ['LOCAL_RANK']) % max(torch.cuda.device_count(), 1)}"
    try:
        probe = torch.zeros((), dtype=torch.float64, device=name or "cpu")
        probe.add(1).item()  # zeros alone may come from a memset, which runs none of torch's kernels
    except (RuntimeError, AssertionError, ImportError, TypeError, torch.cuda.DeferredCudaCallError) as error:
        raise InputError(f"device '{name}' cannot be used: {str(error).splitlines()[0][:120]}") from None
    load_engine(engine, probe.device)  # a missing engine is reported before any work is done
    return probe.device


def ranks_per_gpu() -> int:
    """The most processes of this run that share one of this machine's GPUs."""
    return -(-int(os.environ.get("LOCAL_WORLD_SIZE", 1)) // max(torch.cuda.device_count(), 1))


def device_budget(device: torch.device) -> float | None:
    """The largest pass that fits in this process's share of a GPU, in the bytes that it would take on a CPU."""
    if device.type != "cuda":
        return None
    free, total = torch.cuda.mem_get_info(device)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return min(free + cached, total / ranks_per_gpu()) / GPU_APPETITE
