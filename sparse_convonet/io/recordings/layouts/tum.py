"""TUM RGB-D: depth images, pictures and poses, each listed at its own times."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ....errors import InputError
from ..frame import Frame, colour_file, depth_file, pinhole
from ..poses import from_quaternions, read_numbers, read_rows

NAME, MARKS, UP = "TUM RGB-D", ["depth.txt"], None
FREIBURG = pinhole(525, 525, 319.5, 239.5)  # what the benchmark recommends for its own sequences
NEAR, GAP = 0.02, 0.15  # seconds: to a match, and between two poses that may be interpolated


def frames(folder: Path) -> Iterator[Frame]:
    if not (trajectory := folder / "groundtruth.txt").is_file() or (table := read_numbers(trajectory)).shape[1] != 8:
        raise InputError("it needs a groundtruth.txt with the lines `time x y z qx qy qz qw`")
    table = table[table[:, 0].argsort()]
    pictures = read_rows(folder / "rgb.txt") if (folder / "rgb.txt").is_file() else []
    times = np.array([row[0] for row in pictures], float)
    own = "freiburg" in folder.resolve().name or b"freiburg" in (folder / "depth.txt").read_bytes()
    for time, *name in read_rows(folder / "depth.txt"):
        nearest = _match(times, float(time))
        yield Frame(
            _pose_at(table, float(time)),
            FREIBURG if own else None,
            depth_file(folder / " ".join(name)),
            None if nearest is None else colour_file(folder / " ".join(pictures[nearest][1:])),
            depth_scale=5000,
        )


def _match(times: np.ndarray, time: float) -> int | None:
    gaps = abs(times - time)
    return int(gaps.argmin()) if (gaps < NEAR).any() else None


def _pose_at(table: np.ndarray, time: float) -> np.ndarray | None:
    after = np.searchsorted(table[:, 0], time)
    if 0 < after < len(table) and table[after, 0] - table[after - 1, 0] < GAP:
        first, second = table[after - 1], table[after].copy()
        second[4:] *= np.sign(first[4:] @ second[4:])  # q and -q are one rotation
        row = first + (second - first) * (time - first[0]) / (second[0] - first[0])
    elif (nearest := _match(table[:, 0], time)) is not None:
        row = table[nearest]
    else:
        return None
    return from_quaternions(row[None, 1:])[0]
