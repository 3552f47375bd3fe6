"""The Point Cloud Library's PCD files."""

import struct
from dataclasses import replace
from io import BufferedReader
from itertools import islice
from pathlib import Path

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from ...errors import InputError
from ..columns import fields, from_named
from ..contents import Contents, as_bytes, require_points


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        header = _read_header(file)
        dtype, remaining = header.build_dtype(), path.stat().st_size - file.tell()
        if header.data == Encoding.ASCII:
            exact = [(name, "f8" if name in ("x", "y", "z") else dtype[name]) for name in dtype.names or ()]
            records = np.loadtxt(file, exact, ndmin=1)  # keeps every digit; pypcd4 also accepts only single spaces
        elif header.data == Encoding.BINARY:
            records = np.fromfile(file, dtype, min(header.points, remaining // dtype.itemsize))
        else:
            packed, unpacked = struct.unpack("<II", file.read(8))
            require_points(header.points, unpacked // dtype.itemsize if packed <= remaining - 8 else 0)
            records = PointCloud.from_path(path).pc_data
    require_points(header.points, len(records))

    columns = fields(records)
    cloud = from_named(columns)
    colour = columns.get("rgb", columns.get("rgba"))
    if colour is not None and colour.itemsize == 4:
        cloud = replace(cloud, colours=as_bytes(PointCloud.decode_rgb(colour)))
    return Contents(cloud)


def _read_header(file: BufferedReader) -> MetaData:
    """Versions before 0.7 differ only in what they may leave out."""
    entries: dict[str, str] = {}
    for line in islice(file, 100):
        key, _, value = line.decode("latin-1").strip().partition(" ")
        entries[key] = value
        if key == "DATA" and entries.keys() >= {"FIELDS", "SIZE", "TYPE", "POINTS"}:
            defaults = {"COUNT": "1 " * len(entries["FIELDS"].split()), "WIDTH": entries["POINTS"]}
            entries = defaults | entries | {"VERSION": "0.7"}
            return MetaData.parse_header([f"{key} {value}" for key, value in entries.items()])
    raise InputError("it has no complete PCD header")
