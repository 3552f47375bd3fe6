"""Running parallel numba kernels on torch's threads."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from types import FunctionType
from typing import Any

import numba
import torch

from ..compiling import kernel

_LAUNCHING = threading.Lock()
_forked = False

if sys.platform == "darwin" and "NUMBA_THREADING_LAYER" not in os.environ:
    # Numba would load a second OpenMP runtime beside torch's, and there the two crash each other.
    numba.config.THREADING_LAYER = "workqueue"  # type: ignore[attr-defined]
elif "NUMBA_THREADING_LAYER_PRIORITY" not in os.environ:
    # Numba prefers TBB, of which Open3D loads a copy, but only with OpenMP does it share torch's threads.
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]


def launch(parallel: Any, *arguments: Any) -> Any:
    """Run a parallel kernel on as many threads as torch uses, and pass it that count as its last argument."""
    if _forked:
        return _serial(parallel)(*arguments, 1)
    wanted = torch.get_num_threads()
    threads = min(wanted, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    numba.set_num_threads(threads)
    if torch.get_num_threads() != wanted:  # numba's first launch resets the OpenMP runtime that they share
        torch.set_num_threads(wanted)
    # Without OpenMP or TBB, numba aborts the process when two threads launch at once.
    with _LAUNCHING if numba.threading_layer() == "workqueue" else nullcontext():
        return parallel(*arguments, threads)


@cache
def _serial(parallel: Any) -> Callable[..., Any]:
    """A parallel kernel's twin for one thread. Numba's cache tells the two apart only by their names."""
    source = parallel.py_func
    twin = FunctionType(source.__code__, source.__globals__, source.__name__, source.__defaults__, source.__closure__)
    twin.__qualname__ = f"{source.__qualname__}_serial"
    return kernel(fastmath=parallel.targetoptions.get("fastmath", False))(twin)


def _keep_to_one_thread() -> None:
    """A fork inherits OpenMP's pool but not its threads: torch would wait for them for ever, and numba would abort."""
    global _forked
    _forked = True
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_to_one_thread)
