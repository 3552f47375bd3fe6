"""Leave for an engine to convolve in less than float32. So far the built-in one on a CPU takes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ALLOWED = ContextVar("low_precision", default=False)


@contextmanager
def low_precision(allowed: bool = True) -> Iterator[None]:
    """In this thread."""
    token = ALLOWED.set(allowed)
    try:
        yield
    finally:
        ALLOWED.reset(token)
