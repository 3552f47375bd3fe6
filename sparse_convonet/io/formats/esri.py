"""ESRI's ASCII grid: heights in rows from north to south."""

import re
from array import array
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ..contents import Contents, as_cloud, require_points
from ..crs import units_of_wkt, with_units
from .lines import open_text, words_of

NO_DATA = -9999  # unless the header names another value
KEY = re.compile(r"n(col|row)s|[xy]ll(corner|center)|cellsize|d[xy]|nodata_value", re.IGNORECASE)


def recognises(path: Path, head: str) -> bool:
    return all(re.search(rf"^\s*{key}\s+\d+\s*$", head, re.IGNORECASE | re.M) for key in ("ncols", "nrows"))


def read(path: Path) -> Contents:
    header, heights = _read_grid(path)
    try:
        step = np.array([header[f"d{axis}" if f"d{axis}" in header else "cellsize"] for axis in "xy"])
        first = [
            header[f"{axis}llcenter"] if f"{axis}llcenter" in header else header[f"{axis}llcorner"] + size / 2
            for axis, size in zip("xy", step, strict=True)
        ]
    except KeyError as error:
        raise InputError(f"the header of its grid has no {error.args[0]}") from None
    heights[np.isclose(heights, header.get("nodata_value", NO_DATA), rtol=1e-6, atol=0)] = np.nan
    x, y = first[0] + step[0] * np.arange(heights.shape[1]), first[1] + step[1] * np.arange(len(heights))[::-1, None]
    points = np.stack(np.broadcast_arrays(x, y, heights), axis=2).reshape(-1, 3)
    units = None
    for beside in filter(Path.is_file, map(path.with_suffix, (".prj", ".PRJ"))):
        with open_text(beside) as file:
            units = units_of_wkt(file.read(), points)
    lengths = np.ones(3) if units is None else units
    normals = _normals(heights * lengths[2], step * lengths[:2]) if min(heights.shape) > 1 else None
    return Contents(replace(with_units(as_cloud(points, normals), units), up="z"))


def _read_grid(path: Path) -> tuple[dict[str, float], np.ndarray]:
    """The header, and the (H, W) heights. A row may run over several lines."""
    header, values = {}, array("d")
    with open_text(path) as file:
        lines = ([word.replace(",", ".") for word in words] for words in words_of(file))
        while (words := next(lines, [])) and KEY.fullmatch(words[0]):
            header[words[0].lower()] = float(words[1])
        shape = int(header["nrows"]), int(header["ncols"])
        require_points(count := shape[0] * shape[1], path.stat().st_size)
        reserve(128 * count, "reading it")
        for row in chain([words], lines):
            values.extend(map(float, row))
    require_points(count, len(values))
    if len(values) > count:
        raise InputError(f"corrupt: it holds more heights than the {count:,} cells of its grid")
    return header, np.reshape(values, shape)


def _normals(heights: np.ndarray, step: np.ndarray) -> np.ndarray:
    """(H * W, 3) into the sky. Beside a cell without data they point straight up."""
    south, east = (np.nan_to_num(slope, copy=False) for slope in np.gradient(heights, step[1], step[0]))
    normals = np.stack([-east, south, np.ones_like(east)], axis=2, dtype=np.float32).reshape(-1, 3)
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)
