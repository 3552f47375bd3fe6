"""PLY clouds and meshes."""

import re
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElementParseError

from ...errors import InputError
from ..cloud import Cloud
from ..columns import fields, from_named
from ..contents import Contents, require_points

INDEX_NAMES = ("vertex_indices", "vertex_index")


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        header, end, _ = file.read(1 << 20).decode("latin-1").partition("end_header")
    if not header.startswith("ply") or not end:
        raise InputError("it has no complete PLY header")
    counts = {name: int(count) for name, count in re.findall(r"[\r\n]\s*element\s+(\S+)\s+(\d+)", header)}
    if sum(counts.values()) > path.stat().st_size:  # plyfile would allocate whatever the header asks for
        raise InputError(f"truncated or corrupt: the header promises {max(counts.values()):,} points or faces")
    if not counts.get("vertex"):
        return Contents.merge([])

    is_text = "format ascii" in header and next(iter(counts)) == "vertex"
    if is_text and not counts.get("face"):
        return Contents(_read_text_vertices(path, header, counts["vertex"]))
    ply = _read_elements(path)
    vertices = (
        _read_text_vertices(path, header, counts["vertex"]) if is_text else from_named(fields(ply["vertex"].data))
    )
    if not counts.get("face"):
        return Contents(vertices)
    name = next((name for name in INDEX_NAMES if name in ply["face"]), INDEX_NAMES[0])
    return Contents(vertices, _triangles(ply["face"][name]))


def _read_text_vertices(path: Path, header: str, count: int) -> Cloud:
    """Numpy is many times faster than plyfile here, and keeps every digit of a value that is declared `float`."""
    properties = re.split(r"[\r\n]\s*element\s", header)[1].splitlines()
    names = [line.split()[-1] for line in properties if line.lstrip().startswith("property")]
    table = np.loadtxt(path, skiprows=len(re.split(r"\r\n?|\n", header)), max_rows=count, ndmin=2, encoding="latin-1")
    require_points(count, len(table))
    return from_named(dict(zip(names, table.T, strict=False)))


def _read_elements(path: Path) -> PlyData:
    try:  # triangles are mapped at once; other polygons have to be read one by one
        return PlyData.read(path, known_list_len={"face": dict.fromkeys(INDEX_NAMES, 3)})
    except PlyElementParseError as error:
        if error.message != "unexpected list length":
            raise InputError(f"truncated or corrupt: {error}") from error
        return PlyData.read(path)


def _triangles(polygons: np.ndarray) -> np.ndarray:
    """(F, 3) fans, from an (F, 3) array or an array of index arrays."""
    if polygons.ndim == 2:
        return np.array(polygons, np.int64)
    fans = [(corners[0], corners[i], corners[i + 1]) for corners in polygons for i in range(1, len(corners) - 1)]
    return np.array(fans, np.int64).reshape(-1, 3)
