"""Batches for one process of a run."""

import os
import pickle
from collections.abc import Generator
from functools import cache
from itertools import count
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from ..data import CubeStream, DataConfig, Stream
from ..errors import InputError
from ..machine import cores, total_memory
from . import team
from .config import Config

CHUNK = 16  # batches made at a time, between steps
MAX_WORKERS, AHEAD = 16, 8  # by default; and the batches that each keeps ready
WORKER_BYTES, RAY_BYTES = 10**9, 48  # what a worker needs, and more for each ray of the scans that it keeps


def batches(config: Config, start: int, device: torch.device) -> Generator[Any]:
    """From step `start` on, without end. A batch follows from the seed, the rank, the step and the workers' number."""
    workers = default_workers(config.data, device) if config.training.workers is None else config.training.workers
    if workers:
        lanes = Lanes(config, team.rank() * workers, workers)
        loader = DataLoader(
            lanes,
            batch_size=None,
            sampler=count(start),
            num_workers=workers,
            prefetch_factor=AHEAD,
            multiprocessing_context="spawn",  # a fork would inherit the state of CUDA and of thread pools
            generator=torch.Generator(),
        )
        for batch in map(pickle.loads, loader):
            if isinstance(batch, InputError):
                raise batch
            yield batch
    # On a CPU, data and network take turns on all the cores: side by side, each would stall the other's threads.
    stream = open_stream(config, team.rank())
    for first in count(start, CHUNK):
        yield from stream.batches(range(first, first + CHUNK))


class Lanes(Dataset):
    """Each worker has a stream of its own, so that no scan is made twice. The loader takes from them in turn."""

    def __init__(self, config: Config, first: int, lanes: int) -> None:
        self.config, self.first, self.lanes = config, first, lanes

    def __getitem__(self, step: int) -> bytes:
        """Pickled here. Tensors would be put in shared memory by the queue's daemon thread, and if the worker exits
        while that is in torch's C++, Python ends the thread there, which aborts the process.
        """
        number, lane = divmod(step, self.lanes)
        try:
            return pickle.dumps(_workers_stream(self.config, self.first + lane).batches(range(number, number + 1))[0])
        except InputError as error:  # the loader would put a traceback in its message
            return pickle.dumps(error)


def open_stream(config: Config, lane: int) -> Stream | CubeStream:
    seed = 2 * lane, config.seed  # an odd number begins the seed of held-out data
    return (Stream if config.data.source == "simulated" else CubeStream)(config.data, config.model, seed)


_workers_stream = cache(open_stream)


def default_workers(data: DataConfig, device: torch.device) -> int:
    """For a GPU, as many as this process's share of the cores, and of half the memory, allows."""
    neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    each = WORKER_BYTES + RAY_BYTES * data.rays * data.scans_in_memory
    most = min(cores() // neighbours - 1, total_memory() // (2 * neighbours * each))
    return min(max(most, 1), MAX_WORKERS) if device.type == "cuda" else 0
