"""STL, binary or text."""

from array import array
from pathlib import Path

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ..contents import Contents, as_cloud
from .lines import count_lines, open_text

HEADER = 84
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(path: Path) -> Contents:
    corners = _read_text(path) if _is_text(path) else _read_binary(path)
    reserve((3 * corners.itemsize * 4 + 32) * len(corners), "reading it")
    points, merged = np.unique(corners, axis=0, return_inverse=True)  # STL repeats them for each face
    return Contents(as_cloud(points), merged.reshape(-1, 3))


def _is_text(path: Path) -> bool:
    """A binary file may begin with "solid" too, but the high byte of its count is no letter."""
    with open_text(path) as file:
        head = file.read(1024)
    return head.lstrip().lower().startswith("solid") and min(head[80:HEADER], default="\t") >= "\t" and "\0" not in head


def _read_binary(path: Path) -> np.ndarray:
    """(3 F, 3) corners."""
    with path.open("rb") as file:
        count = int.from_bytes(file.read(HEADER)[80:], "little")
        if (spare := path.stat().st_size - HEADER - count * FACET.itemsize) < 0:
            raise InputError("truncated, or not an STL file")
        reserve(2 * count * FACET.itemsize, "reading it")
        facets = np.fromfile(file, FACET, count)
        if spare and not spare % FACET.itemsize and len(set(file.read(FACET.itemsize))) > 1:  # padding is all alike
            raise InputError(f"corrupt: it holds more faces than the {count:,} that its header counts")
    return facets["corners"].reshape(-1, 3)


def _read_text(path: Path) -> np.ndarray:
    reserve(12 * count_lines(path), "reading it")
    corners, closed = array("d"), False
    with open_text(path) as file:
        for keyword, *values in filter(None, (line.lower().split() for line in file)):
            if keyword == "vertex":
                corners.extend(map(float, values))
            closed = keyword.startswith("endsolid") or (closed and keyword not in ("solid", "facet"))
    if not closed or len(corners) % 9:
        raise InputError("truncated, or not an STL file")
    return np.reshape(corners, (-1, 3))
