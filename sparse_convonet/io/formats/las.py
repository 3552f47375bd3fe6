"""LAS and LAZ."""

import struct
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np

from ...budget import reserve
from ...errors import InputError
from ..columns import find_columns, from_named
from ..contents import Contents, require_points
from ..crs import units_of_geokeys, units_of_wkt, with_units

CHUNK = 1 << 18  # points at a time, so that memory follows what the file holds and not what its header claims
HIGHEST = 100_000  # a z beyond this is no elevation
NOISE = (7, 18)  # the classes of low and high noise
PROJECTION, WKT, GEOKEYS = "LASF_Projection", 2112, 34735  # the owner of the records of a system, and their numbers


def read(path: Path) -> Contents:
    _check_tables(path)
    # The parallel decompressor allocates the header's chunk size unchecked.
    with laspy.open(path, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs) as file:
        header, count = file.header, 0
        if not header.are_points_compressed:
            room = path.stat().st_size - header.offset_to_point_data
            require_points(header.point_count, room // header.point_format.size)
        names = ["x", "y", "z", *header.point_format.dimension_names]  # "X" is the integer that scales to "x"
        columns = {name: np.empty(0) for found in find_columns(names).values() for name in found}
        for chunk in file.chunk_iterator(CHUNK):
            reserve(len(chunk) * (2 * header.point_format.size + 8 * len(columns)), "reading it")
            sound = ~(np.asarray(chunk.withheld, bool) | np.isin(np.asarray(chunk.classification), NOISE))
            count += len(chunk)
            for name in columns:
                columns[name] = _extended(columns[name], np.asarray(chunk[name])[sound])
    require_points(header.point_count, count)
    if count and not len(columns["x"]):
        raise InputError("all of its points are withheld or classed as noise")
    cloud = from_named(columns)
    units = _units(path, header, cloud.points) if count else None
    geocentric = abs(cloud.points[0, 2]) > HIGHEST if count else False
    return Contents(replace(with_units(cloud, units), up=None if geocentric else "z"))


def _extended(column: np.ndarray, more: np.ndarray) -> np.ndarray:
    if not len(column):
        return more.copy()
    column.resize(len(column) + len(more), refcheck=False)  # pages are moved, not copied
    column[len(column) - len(more) :] = more
    return column


def _units(path: Path, header: laspy.LasHeader, points: np.ndarray) -> np.ndarray | None:
    records = {record.record_id: record.record_data_bytes() for record in header.vlrs.get_by_id(PROJECTION)}
    records |= _extended_records(path, header)
    if WKT in records and (header.global_encoding.wkt or GEOKEYS not in records):
        return units_of_wkt(records[WKT].decode(errors="replace"), points)
    if GEOKEYS not in records:
        return None
    entries = np.frombuffer(records[GEOKEYS], "<u2", len(records[GEOKEYS]) // 8 * 4).reshape(-1, 4)[1:].tolist()
    return units_of_geokeys({key: value for key, elsewhere, _, value in entries if value and not elsewhere}, points)


def _extended_records(path: Path, header: laspy.LasHeader) -> dict[int, bytes]:
    """Those of the system, from behind the points. Laspy would read them all, gigabytes of waveforms too."""
    records, start, size = {}, header.start_of_first_evlr, path.stat().st_size
    with path.open("rb") as file:
        for _ in range(header.number_of_evlrs):
            if not header.offset_to_point_data <= start <= size - 60:
                break
            file.seek(start)
            owner, number, length = struct.unpack("<2x16sHQ32x", file.read(60))
            if owner.startswith(PROJECTION.encode()):
                records[number] = file.read(min(length, 1 << 20))
            start += 60 + length
    return records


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
