"""Data-parallel training under torchrun. Without it, there is one process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch import distributed as group
from torch.nn.parallel import DistributedDataParallel

from ..models import Model
from ..sparse import ranks_per_gpu


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if size() > 1 else 0


def size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def is_leader() -> bool:
    """The leader alone reads and writes the run's folder, validates, and keeps the time."""
    return rank() == 0


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if size() == 1 or group.is_initialized():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    shared = device.type == "cuda" and ranks_per_gpu() > 1  # which NCCL refuses
    group.init_process_group("gloo" if shared else group.get_default_backend_for_device(device))
    try:
        yield
    finally:
        group.destroy_process_group()


def broadcast[T](value: T) -> T:
    """The leader's value, on every rank."""
    box = [value]
    if size() > 1:
        group.broadcast_object_list(box)
    return box[0]


class Objective(nn.Module):
    """A model's losses as a forward pass, which is what DistributedDataParallel hooks into."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: object, guided: bool) -> dict[str, Tensor]:
        return self.model.losses(batch, guided)


def shared_objective(model: Model) -> nn.Module:
    """Its gradients are the mean over all ranks. A scan may leave some layers unused, such as the planes."""
    return DistributedDataParallel(Objective(model), find_unused_parameters=True) if size() > 1 else Objective(model)
