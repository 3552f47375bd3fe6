"""Ctrl-C and `kill` always end a command, and soon."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Timer
from typing import Any, NoReturn

from ..atomic import abandon_writes
from .terminal import console

GRACE = 2  # seconds in which a command may tidy up


@contextmanager
def interruptible() -> Iterator[None]:
    """KeyboardInterrupt alone is not enough: compilers' callbacks and finalisers drop it, and threads outlive it."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> NoReturn:
        received.append(number)
        deadline = Timer(GRACE, _leave, [number])
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    def dropped(failure: Any) -> None:
        _leave(received[0]) if received else report(failure)

    heeded = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, interrupt) for number in heeded}
    report, sys.unraisablehook = sys.unraisablehook, dropped
    try:
        yield
    finally:
        if received:
            _leave(received[0])
        sys.unraisablehook = report
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _leave(number: int) -> NoReturn:
    """Without waiting for other threads, and with the status that shells give to a signal."""
    abandon_writes()
    with suppress(OSError, RuntimeError):  # the terminal has gone, or was being written to
        console.show_cursor()
        sys.stdout.flush()
    os._exit(128 + number)
