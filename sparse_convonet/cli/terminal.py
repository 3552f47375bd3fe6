"""What commands show. Progress goes to a terminal and stays out of pipes."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.status import Status
from rich.text import Text

console = Console(stderr=True, markup=False, highlight=False)
log = logging.getLogger("sparse_convonet")


def complain(cause: object) -> None:
    print("error:", *str(cause).splitlines(), file=sys.stderr)


@contextmanager
def working(message: str) -> Iterator[Status]:
    """A spinner with the time so far and the step that the package last logged."""
    line, level = _Line(message), log.level
    log.addHandler(line)
    log.setLevel(logging.INFO)
    try:
        with console.status(line) as status:
            yield status
    finally:
        log.removeHandler(line)
        log.setLevel(level)


class _Line(logging.Handler):
    def __init__(self, message: str) -> None:
        super().__init__()
        self.message, self.step, self.start = message, "", time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            print(f"note: {record.getMessage()}", file=sys.stderr)
        else:
            self.step = f": {record.getMessage()}"

    def __rich__(self) -> Text:
        return Text(f"{timedelta(seconds=int(time.monotonic() - self.start))} {self.message}{self.step}")
