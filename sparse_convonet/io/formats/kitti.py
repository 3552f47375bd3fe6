"""KITTI's LiDAR sweeps: x, y, z and reflectance in single precision, with no header."""

from pathlib import Path

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ..contents import Contents, as_cloud

MAX_RANGE, MAX_REFLECTANCE = 10_000, 65_535


def read(path: Path) -> Contents:
    size = path.stat().st_size
    reserve(3 * size, "reading it")
    if size % 16 or not _is_plausible(table := np.fromfile(path, "<f4").reshape(-1, 4)):
        raise InputError("truncated, or not a KITTI sweep, which has x, y, z and a reflectance for each point")
    return Contents(as_cloud(table[:, :3]))


def _is_plausible(table: np.ndarray) -> bool:
    """With any other number of columns, coordinates fall among the reflectances, and some are negative."""
    return not ((abs(table[:, :3]) > MAX_RANGE).any() or ((table[:, 3] < 0) | (table[:, 3] > MAX_REFLECTANCE)).any())
