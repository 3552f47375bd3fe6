"""Matrices and trajectories in text files."""

import re
from io import StringIO
from pathlib import Path
from typing import TypeGuard

import numpy as np
from scipy.spatial.transform import Rotation

from ...errors import InputError
from ..formats.lines import open_text, words_of

NOT_FINITE = re.compile(r"1\.#[A-Z]+\d*|nan\(\w+\)")  # as programs on Windows print it: -1.#INF, -nan(ind)


def natural(path: Path) -> list[str | int]:
    """A key that sorts 9 before 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path)))]


def read_rows(path: Path) -> list[list[str]]:
    with open_text(path) as file:
        return list(words_of(StringIO(NOT_FINITE.sub("nan", file.read()))))


def read_numbers(path: Path) -> np.ndarray:
    """(lines, columns)"""
    try:
        return np.array([re.split("[ ,]+", " ".join(words)) for words in read_rows(path)], float, ndmin=2)
    except ValueError as error:
        raise InputError(f"{path.name} is not a table of numbers with as many on each line") from error


def read_matrix(path: Path, side: int = 4) -> np.ndarray | None:
    """(side, side), or None if the file is absent or empty."""
    if not path.is_file() or not (matrix := read_numbers(path)).size:
        return None
    if matrix.shape not in ((side, side), (3, 4), (4, 4)):
        raise InputError(f"{path.name} does not hold a {side} by {side} matrix")
    return np.vstack([matrix, np.eye(4)[3, : matrix.shape[1]]])[:side, :side]


def read_trajectory(path: Path) -> np.ndarray:
    """(N, 4, 4) from KITTI's lines, the top three rows of a matrix, or from TUM's, `time x y z qx qy qz qw`."""
    table = read_numbers(path)
    if table.shape[1] == 8:
        return from_quaternions(table[:, 1:])
    if table.shape[1] != 12:
        raise InputError(f"{path.name} needs a pose on each line: 12 numbers (KITTI) or 8 (TUM), not {table.shape[1]}")
    return np.hstack([table, np.tile([0, 0, 0, 1], (len(table), 1))]).reshape(-1, 4, 4)


def from_quaternions(rows: np.ndarray) -> np.ndarray:
    """(N, 4, 4) from (N, 7) `x y z qx qy qz qw`. A quaternion that is not a unit gives NaN."""
    poses, sound = np.tile(np.eye(4), (len(rows), 1, 1)), abs(np.linalg.norm(rows[:, 3:], axis=1) - 1) < 0.05
    poses[:, :3, 3], poses[~sound] = rows[:, :3], np.nan
    if sound.any():
        poses[sound, :3, :3] = Rotation.from_quat(rows[sound, 3:]).as_matrix()
    return poses


def is_rigid(pose: np.ndarray | None) -> TypeGuard[np.ndarray]:
    """A tracker that is lost writes infinities, NaN or zeros."""
    if pose is None or not np.isfinite(pose).all():
        return False
    return bool(abs(pose[:3, :3] @ pose[:3, :3].T - np.eye(3)).max() < 0.05)
