"""The processes that train together under torchrun. Without it, a team is one process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed, nn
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
def assembled(device: torch.device) -> Iterator[None]:
    if size() == 1 or distributed.is_initialized():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    shared = device.type == "cuda" and ranks_per_gpu() > 1  # which NCCL refuses
    distributed.init_process_group("gloo" if shared else distributed.get_default_backend_for_device(device))
    try:
        yield
    finally:
        distributed.destroy_process_group()


def leaders[T](value: T) -> T:
    """The leader's value, on every rank."""
    box = [value]
    if size() > 1:
        distributed.broadcast_object_list(box)
    return box[0]


class Objective(nn.Module):
    """A model's losses as a forward pass, which is what DistributedDataParallel hooks into."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: object, guided: bool) -> dict[str, Tensor]:
        return self.model.losses(batch, guided)


def shared_objective(model: Model) -> nn.Module:
    """Its gradients are the mean over the team. A scan may leave some layers unused, such as the planes."""
    return DistributedDataParallel(Objective(model), find_unused_parameters=True) if size() > 1 else Objective(model)
