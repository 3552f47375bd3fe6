"""Writing a few rows at a time, so that a large mesh is never copied whole."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

PART = 1 << 13
POINT = "%.13g %.13g %.13g"


def parts(rows: np.ndarray) -> Iterator[slice]:
    return (slice(start, start + PART) for start in range(0, len(rows), PART))


def joined(*tables: np.ndarray) -> Iterator[np.ndarray]:
    """The parts of (N, ...) tables side by side."""
    return (np.hstack([table[part] for table in tables]) for part in parts(tables[0]))


def write_rows(file: BinaryIO, line: str, tables: Iterable[np.ndarray]) -> None:
    for rows in tables:
        file.write((f"{line}\n" * len(rows) % tuple(rows.ravel().tolist())).encode())
