"""The Point Cloud Library's PCD files."""

import struct
from dataclasses import replace
from io import BufferedReader
from itertools import islice
from pathlib import Path

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from sparse_convonet.errors import InputError
from sparse_convonet.io.columns import fields, from_named
from sparse_convonet.io.contents import Contents, require_points


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        header = _read_header(file)
        dtype, remaining = header.build_dtype(), path.stat().st_size - file.tell()
        if header.data == Encoding.ASCII:
            records = np.loadtxt(file, dtype, ndmin=1)  # pypcd4 accepts only single spaces
        else:
            if header.data != Encoding.BINARY:
                packed, unpacked = struct.unpack("<II", file.read(8))
                remaining = unpacked if packed <= remaining - 8 else 0
            require_points(header.points, remaining // dtype.itemsize)
            records = PointCloud.from_path(path).pc_data
    require_points(header.points, len(records))

    columns = fields(records)
    cloud = from_named(columns)
    colour = columns.get("rgb", columns.get("rgba"))
    if colour is not None and colour.itemsize == 4:
        cloud = replace(cloud, colours=PointCloud.decode_rgb(colour))
    return Contents(cloud)


def _read_header(file: BufferedReader) -> MetaData:
    lines = []
    for line in islice(file, 100):
        lines.append(line.decode("latin-1").strip())
        if lines[-1].startswith("DATA"):
            return MetaData.parse_header(lines)
    raise InputError("it has no complete PCD header")
