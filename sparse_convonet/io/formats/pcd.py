"""The Point Cloud Library's PCD files."""

import struct
from dataclasses import replace
from io import BufferedReader
from itertools import islice
from pathlib import Path

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from ...budget import reserve
from ...errors import InputError
from ..columns import fields, from_named
from ..contents import Contents, as_bytes, require_points

PACKED = ("rgb", "rgba")


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        header = _read_header(file)
        dtype, remaining = header.build_dtype(), path.stat().st_size - file.tell()
        if header.data == Encoding.ASCII:
            # Numpy keeps every digit; pypcd4 also accepts only single spaces.
            dtype = np.dtype([(name, "S24" if name in PACKED else "f8") for name in dtype.names or ()])
            require_points(header.points, remaining)
            reserve(1.3 * dtype.itemsize * header.points, "reading it")
            records = np.loadtxt(file, dtype, ndmin=1)
        elif header.data == Encoding.BINARY:
            reserve(remaining, "reading it")
            records = np.fromfile(file, dtype, min(header.points, remaining // dtype.itemsize))
        else:
            packed, unpacked = struct.unpack("<II", file.read(8))
            require_points(header.points, unpacked // dtype.itemsize if packed <= remaining - 8 else 0)
            reserve(packed + 2.5 * unpacked, "reading it")
            records = PointCloud.from_path(path).pc_data
    require_points(header.points, len(records))

    columns = fields(records)
    cloud = from_named(columns)
    colour = next((columns[name] for name in PACKED if name in columns), None)
    if colour is not None and (colour.itemsize == 4 or colour.dtype.kind == "S"):
        cloud = replace(cloud, colours=as_bytes(_unpack(colour)))
    return Contents(cloud)


def _unpack(colours: np.ndarray) -> np.ndarray:
    """(N, 3) from the bits 0xAARRGGBB. As text they spell an integer or a float, whatever type the header declares."""
    reserve((3 * colours.itemsize + 8) * len(colours), "reading it")
    if colours.dtype.kind == "S":
        whole = np.strings.isdigit(np.strings.lstrip(colours, b"-")).all()
        colours = colours.astype(np.int64).astype("<u4") if whole else colours.astype("<f4")
    return np.ascontiguousarray(colours).view(np.uint8).reshape(-1, 4)[:, 2::-1]


def _read_header(file: BufferedReader) -> MetaData:
    """Versions before 0.7 differ only in what they may leave out."""
    entries: dict[str, str] = {}
    for line in islice(file, 100):
        key, _, value = " ".join(line.decode("utf-8-sig", "replace").split()).partition(" ")
        entries[key] = value
        if key == "DATA" and entries.keys() >= {"FIELDS", "SIZE", "TYPE", "POINTS"}:
            defaults = {"COUNT": "1 " * len(entries["FIELDS"].split()), "WIDTH": entries["POINTS"]}
            entries = defaults | entries | {"VERSION": "0.7"}
            return MetaData.parse_header([f"{key} {value}" for key, value in entries.items()])
    raise InputError("it has no complete PCD header")
