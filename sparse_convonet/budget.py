"""A memory budget. Each step that is about to allocate much says so first, and is refused if that would not fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import InputError
from .machine import free_memory, held_memory, torch_has_cuda

# Bytes of Python, torch and the kernels. A CUDA build loads its libraries even where there is no GPU.
PROGRAM = 720e6 if torch_has_cuda() else 450e6
BASE = PROGRAM + 110e6  # once it has run
SLACK = 30e6  # for the buffers that no step counts
_BUDGET: ContextVar[tuple[float, float] | None] = ContextVar("budget", default=None)  # allowed, and the caller's own


@contextmanager
def within(max_memory: float | None) -> Iterator[None]:
    """What the process holds on entry, beyond the program itself, is the caller's and does not count."""
    budget = None if max_memory is None else (max_memory, max(held_memory() - PROGRAM, 0))
    token = _BUDGET.set(_BUDGET.get() or budget)
    try:
        yield
    finally:
        _BUDGET.reset(token)


def reserve(size: float, step: str) -> None:
    """Raise InputError unless `size` more bytes fit in the budget or, without one, in what is free."""
    if size < SLACK and not _BUDGET.get():
        return
    held = held_memory()
    allowed, callers = _BUDGET.get() or (held + free_memory(), 0)
    if (needed := held - callers + size + SLACK) > allowed:
        raise InputError(f"{step} needs {needed / 1e9:.3g} GB of memory, and {allowed / 1e9:.3g} GB are allowed")


def check_fits(budget: float | None, needed: float, subject: str) -> None:
    """For a whole job, before it begins."""
    if needed > (budget := free_memory() + BASE if budget is None else budget):
        raise InputError(f"{subject} {needed / 1e9:.2g} GB of memory, and {budget / 1e9:.2g} GB are allowed")
