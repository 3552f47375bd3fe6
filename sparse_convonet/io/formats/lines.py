"""What the text formats share."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO


def open_text(path: Path) -> TextIO:
    """UTF-8, 16 or 32. Only names and comments stray from ASCII, so other encodings lose nothing that is read."""
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


def count_lines(path: Path) -> int:
    with open_text(path) as file:
        return sum(part.count("\n") for part in iter(lambda: file.read(1 << 14), "")) + 1


def words_of(file: TextIO) -> Iterator[list[str]]:
    """Of each line that has any before a `#`."""
    return filter(None, (line.partition("#")[0].split() for line in file))
