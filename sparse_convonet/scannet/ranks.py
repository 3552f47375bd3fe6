"""Sharing scenes among the processes that torchrun starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, zip_longest
from typing import Any

from torch import distributed

from ..machine import free_memory

PATIENCE = timedelta(days=30)  # one rank may be done long before another


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    memory: int | None = None  # this rank's part of what is free, if others run on its machine

    def share[T](self, items: list[T]) -> list[T]:
        return items[self.rank :: self.count]

    def gather[T](self, results: list[T]) -> list[T]:
        """Every rank's results for its share, in the order of the items."""
        if self.count == 1:
            return results
        shares: list[Any] = [None] * self.count
        distributed.all_gather_object(shares, results)
        return [result for result in chain(*zip_longest(*shares)) if result is not None]


@contextmanager
def join_ranks() -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Ranks()
        return
    distributed.init_process_group("gloo", timeout=PATIENCE)
    try:
        neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        memory = free_memory() // neighbours if neighbours > 1 else None
        yield Ranks(distributed.get_rank(), distributed.get_world_size(), memory)
    finally:
        distributed.destroy_process_group()
