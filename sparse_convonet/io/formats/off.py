"""OFF, with the colours of COFF and the normals of NOFF."""

import re
from array import array
from itertools import islice
from pathlib import Path

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ..contents import Contents, as_cloud
from ..polygons import Polygons
from .lines import open_text, words_of

KEYWORD = re.compile(r"(ST)?(?P<extras>[CN]*)OFF(?P<counts>.*)")  # ModelNet's counts follow without a space


def read(path: Path) -> Contents:
    with open_text(path) as file:
        lines = words_of(file)
        if not (header := KEYWORD.fullmatch(" ".join(next(lines, [])))):
            raise InputError("it has no OFF header")
        vertices, faces = map(int, (header["counts"].split() or next(lines))[:2])
        has_normals, has_colours = ("N" in header["extras"]), ("C" in header["extras"])
        width = 3 * (1 + has_normals + has_colours)
        cut = InputError(f"truncated or corrupt: the header promises {vertices:,} vertices and {faces:,} faces")
        if vertices + faces > path.stat().st_size:
            raise cut
        reserve(9 * width * vertices, "reading it")
        values, polygons = array("d"), Polygons()
        for words in islice(lines, vertices):
            if len(words) < 3:
                raise cut
            if len(words) < width:  # its colour is missing, or is an index into a palette
                words = words[: width - 3] + ["0"] * 6
            values.extend(map(float, words[:width]))
        for _ in range(faces):
            if not (words := next(lines, [])) or len(words) <= int(words[0]):
                raise cut
            polygons.add([*map(int, words[1 : 1 + int(words[0])])])
    if len(table := np.reshape(values, (-1, width))) < vertices:
        raise cut
    colours = table[:, -3:] if has_colours else None
    return Contents(as_cloud(table[:, :3], table[:, 3:6] if has_normals else None, colours), polygons.triangles())
