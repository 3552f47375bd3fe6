"""Compiling numba kernels.

Numba's cache sees only a kernel's own file: delete the __pycache__ folders after editing what a kernel inlines.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event


class _Notice(event.Listener):
    """Says, once, why the first run is slow. Numba tells it of every compilation that its cache did not spare."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given and compilation.data["dispatcher"].py_func.__module__.startswith("sparse_convonet."):
            self.given = True
            logging.getLogger(__name__).warning("compiling kernels, which are then cached: this may take a minute")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel[T](**options: Any) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """`numba.njit`, cached beside the source or, if that is read-only, in the user's cache folder."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # nowhere is writable, so each process compiles
            dispatcher.enable_caching()
        return dispatcher

    return decorate


inlined = kernel(forceinline=True)
