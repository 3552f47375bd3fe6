"""COLMAP's points3D.txt: a number, x y z, r g b, an error, and a track of any length."""

import re
from pathlib import Path

import numpy as np

from ...budget import reserve
from ..contents import Contents, as_cloud, require_points
from .lines import count_lines, open_text


def recognises(path: Path, head: str) -> bool:
    """By its comments, which some scripts leave out, or by its name and its first row."""
    named = path.stem.lower() == "points3d" and re.search(r"^\d+( \S+){3}( \d+){3} \S", head, re.M)
    return bool(named or re.search(r"^#\s*(3D point list|POINT3D_ID)", head, re.M))


def read(path: Path) -> Contents:
    reserve(64 * count_lines(path), "reading it")
    with open_text(path) as file:
        promised = re.search(r"Number of points: (\d+)", file.read(1000))
        file.seek(0)
        table = np.loadtxt(file, usecols=range(1, 7), ndmin=2).reshape(-1, 6)
    require_points(int(promised[1]) if promised else 0, len(table))
    return Contents(as_cloud(table[:, :3], colours=table[:, 3:].astype(np.uint8)))
