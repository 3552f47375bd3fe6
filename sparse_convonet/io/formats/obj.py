"""Wavefront OBJ: vertices, their colours, and polygons. Materials and other files are never opened."""

from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ..cloud import GREY
from ..contents import Contents, as_bytes, as_cloud
from ..polygons import Polygons
from .lines import count_lines, open_text, words_of


def read(path: Path) -> Contents:
    reserve(56 * count_lines(path), "reading it")
    points, normals, colours, coloured, polygons = array("d"), array("f"), array("f"), array("q"), Polygons()
    with open_text(path) as file:
        for keyword, *values in _statements(words_of(file)):
            count = len(points) // 3
            if keyword in ("v", "vn", "f") and len(values) < 3:
                raise InputError(f"truncated or corrupt: '{' '.join([keyword, *values])}' has too few values")
            if keyword == "f":  # a negative index counts back from its own line
                indices = [int(value.partition("/")[0]) for value in values]
                polygons.add([index - 1 if index >= 0 else count + index for index in indices])
            elif keyword == "vn":
                normals.extend(map(float, values[:3]))
            elif keyword == "v":
                points.extend(map(float, values[:3]))
                if len(values) >= 6:
                    colours.extend(map(float, values[3:6]))
                    coloured.append(count)
    xyz, paint = np.reshape(points, (-1, 3)), as_bytes(np.reshape(colours, (-1, 3)))
    if paint is not None:  # some of a file's objects may have none
        given, paint = paint, np.full(xyz.shape, GREY, np.uint8)
        paint[coloured] = given
    faces = polygons.triangles()
    paired = len(normals) == len(points) and not len(faces)  # else the normals do not belong to the vertices
    return Contents(as_cloud(xyz, np.reshape(normals, (-1, 3)) if paired else None, paint), faces)


def _statements(lines: Iterator[list[str]]) -> Iterator[list[str]]:
    """A backslash continues one on the next line."""
    for words in lines:
        while words[0] in ("v", "f") and words[-1].endswith("\\"):
            words = [*words[:-1], *words[-1][:-1].split(), *next(lines, [])]
        yield words
