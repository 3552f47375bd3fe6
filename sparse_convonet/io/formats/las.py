"""LAS and LAZ."""

import struct
from pathlib import Path

import laspy
import numpy as np

from ...errors import InputError
from ..columns import find_columns, from_named
from ..contents import Contents, require_points

CHUNK = 1 << 20  # points at a time, so that memory follows what the file holds and not what its header claims


def read(path: Path) -> Contents:
    _check_tables(path)
    # The parallel decompressor allocates the header's chunk size unchecked.
    with laspy.open(path, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs) as file:
        header = file.header
        if not header.are_points_compressed:
            room = path.stat().st_size - header.offset_to_point_data
            require_points(header.point_count, room // header.point_format.size)
        names = ["x", "y", "z", *header.point_format.dimension_names]  # "X" is the integer that scales to "x"
        parts: dict[str, list[np.ndarray]] = {name: [] for found in find_columns(names).values() for name in found}
        for chunk in file.chunk_iterator(CHUNK):
            for name, values in parts.items():
                values.append(np.array(chunk[name]))
    require_points(header.point_count, sum(map(len, parts["x"])))
    return Contents(from_named({name: np.concatenate(values or [np.empty(0)]) for name, values in parts.items()}))


def _check_tables(path: Path) -> None:
    """A damaged count of header records would stall laspy, and one of LAZ chunks would abort the process."""
    size = path.stat().st_size
    with path.open("rb") as file:
        signature, start, records, point_format = struct.unpack("<4s92xIIB", file.read(105).ljust(105))
        if signature != b"LASF" or not 54 * records <= start <= size:  # a record takes at least 54 bytes
            raise InputError("it has no complete LAS header")
        file.seek(start)
        table = int.from_bytes(file.read(8), "little", signed=True)  # -1 in a streamed file
        if point_format & 0x80 and table > 0:
            file.seek(min(table + 4, size))
            if table + 8 > size or int.from_bytes(file.read(4), "little") > size:
                raise InputError("truncated or corrupt: its table of compressed chunks is missing or damaged")
