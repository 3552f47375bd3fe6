"""Batches for one process of a run."""

import os
import pickle
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ..data import CubeStream, DataConfig, Stream
from ..errors import InputError
from ..machine import cores, total_memory
from ..models import Batch
from . import distributed
from .config import Config

CHUNK = 16  # batches made at a time, between steps. A run begins with fewer, so that it starts at once
REMEMBERED = 160  # batches that may be echoed, which stay on the device
MOST_ECHOES = 8  # for each fresh batch, or a slow start would be spent on learning the first few by heart
MAX_WORKERS, AHEAD = 16, 4  # by default; and the batches that each keeps ready
WORKER_BYTES, RAY_BYTES = 10**9, 48  # what a worker needs, and more for each ray of the scans that it keeps


def batches(config: Config, start: int, device: torch.device) -> Generator[Any]:
    """From step `start` on, without end. A batch follows from the seed, the rank, the step and the workers' number."""
    workers = default_workers(config.data, device) if config.training.workers is None else config.training.workers
    if workers:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for path in DataLoader(
                Lanes(config, distributed.rank() * workers, workers, Path(folder)),
                batch_size=None,
                sampler=count(start),
                num_workers=workers,
                prefetch_factor=AHEAD,
                multiprocessing_context="spawn",  # a fork would inherit the state of CUDA and of thread pools
                generator=torch.Generator(),
            ):
                yield received(path)
    # On a CPU, data and network take turns on all the cores: side by side, each would stall the other's threads.
    stream, numbers = open_stream(config, distributed.rank()), range(start, start + 1)
    while True:
        yield from stream.batches(numbers)
        numbers = range(numbers.stop, numbers.stop + min(2 * len(numbers), CHUNK))


def echoed(fresh: Iterator[Batch], device: torch.device, rng: np.random.Generator) -> Generator[Batch]:
    """Data echoing (Choi et al., 2019): while no fresh batch is ready, a recent one comes again in another pose."""
    recent = deque([next(fresh).to(device)], REMEMBERED)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, fresh)
        while True:
            yield recent[-1]
            for _ in range(MOST_ECHOES):
                if coming.done():
                    break
                yield recent[rng.integers(len(recent))].posed(rng)
            recent.append(coming.result().to(device))
            coming = thread.submit(next, fresh)


class Lanes(Dataset):
    """Each worker has a stream of its own, so that no scan is made twice. The loader takes from them in turn."""

    def __init__(self, config: Config, first: int, lanes: int, folder: Path) -> None:
        self.config, self.first, self.lanes, self.folder = config, first, lanes, folder

    def __getitem__(self, step: int) -> Path | InputError:
        """Through a file: a pipe is too slow for a GPU's batches, and containers have too little shared memory."""
        number, lane = divmod(step, self.lanes)
        try:
            [batch] = _workers_stream(self.config, self.first + lane).batches(range(number, number + 1))
        except InputError as error:  # the loader would put a traceback in its message
            return error
        with (path := self.folder / str(step)).open("wb") as file:
            pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
            pickler.dispatch_table = {torch.Tensor: lambda tensor: (torch.from_numpy, (tensor.numpy(),))}  # no copies
            pickler.dump(batch)
        return path


def received(path: Path | InputError) -> Any:
    """The batch that a worker has sent."""
    if isinstance(path, InputError):
        raise path
    with path.open("rb") as file:
        batch = pickle.load(file)
    path.unlink()
    return batch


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
