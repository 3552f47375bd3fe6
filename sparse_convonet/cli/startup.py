"""Starting quickly."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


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
