"""What commands show. Progress goes to a terminal and stays out of pipes."""

import sys

from rich.console import Console
from rich.status import Status
from rich.text import Text

console = Console(stderr=True, markup=False, highlight=False)


def complain(cause: object) -> None:
    print("error:", *str(cause).splitlines(), file=sys.stderr)


def working(message: str) -> Status:
    return console.status(Text(message))
