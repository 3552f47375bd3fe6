"""Leica's PTX: any number of stations, each a pose and a grid of returns in the scanner's frame."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ...preprocess.origin import is_seen_from_origin
from ..cloud import Cloud
from ..contents import Contents, as_cloud, moved, require_points
from .lines import open_text


def read(path: Path) -> Contents:
    with open_text(path) as file:
        lines = (line.strip().replace(",", ".") for line in file if not line.isspace())
        stations = [_read_station([first, *islice(lines, 9)], lines, path.stat().st_size) for first in lines]
    return Contents.merge([Contents(station) for station in stations])


def _read_station(header: list[str], lines: Iterator[str], size: int) -> Cloud:
    if [len(line.split()) for line in header] != [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]:
        raise InputError("truncated, or not a PTX file: a station needs a header of ten lines")
    columns, rows, position, matrix = int(header[0]), int(header[1]), np.loadtxt(header[2:3]), np.loadtxt(header[6:]).T
    require_points(count := columns * rows, size)
    reserve(128 * count, "reading it")
    # x y z, an intensity and perhaps r g b. A ray without a return has the point 0 0 0, and may lack its colour.
    padded = (f"{line} nan nan nan nan" for line in islice(lines, count))
    table = np.loadtxt(padded, usecols=range(7), ndmin=2).reshape(-1, 7)
    require_points(count, len(table))
    table = table[table[:, :3].any(axis=1)]
    width = np.isfinite(table).any(axis=0).sum()
    local = as_cloud(table[:, :3], colours=table[:, width - 3 : width] if width >= 6 else None)
    station = matrix[:3, 3] if matrix[:3, 3].any() else position  # else the points are registered already
    cloud = moved(local, matrix)
    # Exporters write a merged cloud as one row, with a pose that is only an offset.
    seen = min(columns, rows) > 1 or is_seen_from_origin(cloud.points, claimed=bool(station.any()), origin=station)
    return replace(cloud, sensors=station if seen else None)
