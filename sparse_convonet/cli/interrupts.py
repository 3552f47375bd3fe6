"""Ctrl-C and `kill` always end a command, and soon."""

import os
import signal
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Thread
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
        raise KeyboardInterrupt

    def dropped(failure: Any) -> None:
        _leave(received[0]) if received else report(failure)

    heeded = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, interrupt) for number in heeded}
    report, sys.unraisablehook = sys.unraisablehook, dropped
    with _deadline(heeded):
        try:
            yield
        finally:
            if received:
                _leave(received[0])
            sys.unraisablehook = report
            for number, handler in handlers.items():
                signal.signal(number, handler)


@contextmanager
def _deadline(heeded: Sequence[int]) -> Iterator[None]:
    """A handler runs only when the main thread is back in Python, and one that waits for another rank may never be."""
    listener, speaker = socket.socketpair()

    def watch() -> None:
        with listener:
            while signalled := listener.recv(1):
                if signalled[0] in heeded:
                    time.sleep(GRACE)
                    _leave(signalled[0])

    with speaker:
        speaker.setblocking(False)
        earlier = signal.set_wakeup_fd(speaker.fileno())
        Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(earlier)


def _leave(number: int) -> NoReturn:
    """Without waiting for other threads, and with the status that shells give to a signal."""
    abandon_writes()
    with suppress(OSError, RuntimeError):  # the terminal has gone, or was being written to
        console.show_cursor()
        sys.stdout.flush()
    os._exit(128 + number)
