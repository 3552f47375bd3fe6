"""Inputs by wildcard, and outputs that can be written and that destroy neither an input nor each other."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from ..atomic import partial_path
from ..errors import InputError


def expand_wildcards(paths: Iterable[Path]) -> list[Path]:
    """As a shell does, which Windows' leave to the program. A file of that very name comes first."""

    def matches(path: Path) -> list[Path]:
        pattern = str(path).replace("[", "[[]")  # as on Windows, only * and ? are special
        found = [] if os.path.lexists(path) or not re.search(r"[*?]", pattern) else glob.glob(pattern)  # noqa: PTH207
        return [*map(Path, sorted(found))] or [path]

    return [match for path in paths for match in matches(path)]


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path | None]) -> None:
    """Raise InputError before the work that it would waste. Links are followed, and nothing is created."""
    protected, uses = {_identity(path) for path in inputs if path} - {None}, Counter(outputs)
    for path in outputs:
        if _identity(path) in protected:
            raise InputError(f"{path} is an input, and would be overwritten: choose another output")
        if uses[path] > 1:
            raise InputError(f"{path} would be written twice: rename one of the scans")
        check_writable(path)


def check_writable(path: Path) -> None:
    try:
        if path.is_dir():
            raise InputError(f"{path}: it is a folder")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"{path}: cannot write it (it is read-only, or not a plain file)")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror})") from error
    try:  # not by tempfile, which on Windows takes a refusal for a clash of names, and tries billions of others
        probe = partial_path(folder / "probe")
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({folder} is not a writable folder)") from error


def distinct_names(wanted: Sequence[str]) -> list[str]:
    """The names, numbered where an earlier one is the same. Some file systems ignore case."""
    names, taken = [], {name.casefold() for name in wanted}
    numbers: dict[str, Iterator[int]] = {}
    for name in wanted:
        if (key := name.casefold()) in numbers:
            name = next(f"{name}-{n}" for n in numbers[key] if f"{key}-{n}" not in taken)
        numbers.setdefault(key, count(2))
        names.append(name)
    return names


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.resolve().stat()
    except (OSError, RuntimeError):
        return None
    return status.st_dev, status.st_ino
