"""What a piece of work costs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread

import psutil

INTERVAL = 0.005  # seconds between looks at the memory


@dataclass
class Cost:
    seconds: float = 0
    peak_bytes: int = 0  # resident, of the whole process


@contextmanager
def metered() -> Iterator[Cost]:
    """The cost of the block, filled in when it ends."""
    cost, process, done = Cost(), psutil.Process(), Event()

    def watch() -> None:
        while True:
            cost.peak_bytes = max(cost.peak_bytes, process.memory_info().rss)
            if done.wait(INTERVAL):
                return

    watcher, start = Thread(target=watch, daemon=True), time.perf_counter()
    watcher.start()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - start
        done.set()
        watcher.join()
