"""Jobs side by side. Much of one job runs on one thread, so several jobs use the cores better than one does."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import torch


@contextmanager
def side_by_side(workers: int) -> Iterator[Executor]:
    """A pool whose workers share torch's threads. Jobs begin in order; those still waiting at the end are dropped.

    Ctrl-C does not wait for those that are running.
    """
    threads = torch.get_num_threads()

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call would reset it
        torch.set_num_threads(max(threads // workers, 1))

    pool = ThreadPoolExecutor(workers, initializer=take_share)
    interrupted = False
    try:
        yield pool
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        pool.shutdown(wait=not interrupted, cancel_futures=True)
        torch.set_num_threads(threads)  # which is also what new threads begin with
