"""Arguments, progress and messages. Torch is imported only by the commands that need it."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from ..errors import InputError
from .compare import compare
from .evaluate import evaluate
from .import_convonet import import_convonet
from .info import info
from .install_minkowski import install_minkowski
from .interrupts import interruptible
from .make_rooms import make_rooms
from .reconstruct import reconstruct
from .scannet import reconstruct_scannet
from .startup import keep_to_quota
from .terminal import complain
from .train import train

__all__ = ["main", "reconstruct_scannet", "run", "train"]


def main() -> NoReturn:
    run(reconstruct, info, train, evaluate, compare, make_rooms, import_convonet, install_minkowski)


def run(*commands: Callable[..., None]) -> NoReturn:
    """Run one function as the program, or several as its subcommands. Bad input ends in one line."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, help="A scan of a room in, a mesh out.")
    for command in commands:
        app.command()(command)
    if len(commands) > 1:
        app.callback()(_program)
    keep_to_quota()
    try:
        with interruptible():
            sys.exit(app(sys.argv[1:] or (["--help"] if len(commands) > 1 else []), standalone_mode=False))
    except (InputError, OSError) as error:
        complain(error)
        sys.exit(1)
    except typer.TyperException as error:
        complain(error.format_message())
        sys.exit(2)


def _show_version(wanted: bool) -> None:
    if wanted:
        print("sparse-convonet", version("sparse-convonet"))
        raise typer.Exit


def _program(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Holds the options that come before a command."""
