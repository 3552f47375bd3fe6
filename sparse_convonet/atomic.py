"""Files that appear whole or not at all."""

import os
import platform
import re
import secrets
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

PARTIAL = re.compile(r"\..*\.(?:(?P<host>\d+)-(?P<process>\d+)-)?\d+\.partial(\.\w+)?")
HOST = str(zlib.crc32(os.fsencode(platform.node())))
ABANDONED = 24 * 3600  # seconds without a write, after which another machine's partial file is given up
_unfinished: set[Path] = set()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` once the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_files(path.parent)
    _unfinished.add(temporary := partial_path(path))
    try:
        with naming(path):
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
        _unfinished.discard(temporary)


def partial_path(path: Path) -> Path:
    """A new hidden name beside `path`, which tells whose it is."""
    return path.with_name(f".{path.stem[:50]}.{HOST}-{os.getpid()}-{secrets.randbits(32)}.partial{path.suffix}")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """The error of a write, such as a full disk, names no file, or else a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or PARTIAL.fullmatch(Path(str(error.filename)).name)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def remove_partial_files(folder: Path) -> None:
    """Delete them all. No other process may be writing in the folder."""
    for path, _ in _partial_files(folder):
        path.unlink()


def abandon_writes() -> None:
    """Delete this process's partial files, as it is about to exit at once."""
    for path in list(_unfinished):
        with suppress(OSError):
            path.unlink()


def _remove_abandoned_files(folder: Path) -> None:
    for path, owner in _partial_files(folder):
        with suppress(OSError):  # it has just been finished, or is another user's
            killed = owner["host"] == HOST and not psutil.pid_exists(int(owner["process"]))
            if killed or time.time() - path.stat().st_mtime > ABANDONED:
                path.unlink()


def _partial_files(folder: Path) -> Iterator[tuple[Path, re.Match[str]]]:
    return ((path, match) for path in folder.glob(".*.partial*") if (match := PARTIAL.fullmatch(path.name)))
