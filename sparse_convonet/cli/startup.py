"""Starting quickly."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..machine import cores, physical_cores


def keep_to_quota() -> None:
    """Torch starts a thread for each of the host's cores, and in a container with few they would wait on each other."""
    if cores() < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(physical_cores()))


@contextmanager
def quick_imports() -> Iterator[None]:
    """Libraries make a million objects that never die. Searching those for garbage, now and at exit, takes a second."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch then asks for huge pages, which fault less often
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
