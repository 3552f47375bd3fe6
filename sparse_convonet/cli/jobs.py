"""Several scans at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from pathlib import Path

import torch

from ..machine import free_memory
from ..sparse import side_by_side

MOST_WORKERS = 8
LEAST_SHARE, PER_FILE_BYTE = 3e9, 150  # bytes for each worker, so that sharing memory splits no room


def share_out(scans: list[list[Path]], budget: int | None) -> tuple[int, int | None]:
    """How many of these groups of files to work on at a time, and the memory for each."""
    sizes, memory = [_size(group) for group in scans], free_memory() if budget is None else budget
    busy = round(sum(sizes) / max(sizes))  # more would stand idle while the largest has too few threads
    affordable = int(memory / max(LEAST_SHARE, PER_FILE_BYTE * max(sizes)))
    workers = min(torch.get_num_threads(), MOST_WORKERS, busy, affordable)
    return (workers, memory // workers) if workers > 1 else (1, budget)


@contextmanager
def in_order[T](
    work: Callable[[list[Path], Path], T], jobs: list[tuple[list[Path], Path]], workers: int
) -> Iterator[list[Callable[[], T]]]:
    """For each job, a function that waits for its result. Workers begin with the largest, so that they end together."""
    if workers == 1:
        yield [partial(work, *job) for job in jobs]
        return
    largest_first = sorted(jobs, key=lambda job: -_size(job[0]))
    with side_by_side(workers) as pool:  # the context carries the memory budget
        futures = {path: pool.submit(copy_context().run, work, group, path) for group, path in largest_first}

        def collect(path: Path) -> T:
            return futures.pop(path).result()  # a failure that was kept would keep its scan in memory

        yield [partial(collect, path) for _, path in jobs]


def _size(group: list[Path]) -> int:
    files = (file for path in group for file in (path.rglob("*") if path.is_dir() else [path]))
    return sum(file.stat().st_size for file in files if file.is_file()) or 1
