"""PLY clouds and meshes."""

import re
import struct
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ..columns import find_columns, from_named
from ..contents import Contents
from ..polygons import Polygons, fans

HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)(.*?)[\r\n][ \t]*end_header[ \t]*(?:\1|\r?\n)", re.S)
ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
NAMES = {"char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16", "int": "int32", "uint": "uint32"}
NAMES |= {"half": "float16", "float": "float32", "double": "float64"}
CODES = {"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q"}
CODES |= {"uint64": "Q", "float16": "e", "float32": "f", "float64": "d", "bool": "B"}  # those of `struct`
CORNERS = ("vertex_indices", "vertex_index")

Columns = dict[str, np.ndarray]  # (N,) values by name, and a face's corners as (F, 3) triangles
Take = Callable[[str, int], Sequence[Any]]  # the next values, by their type's code and their number


@dataclass(frozen=True)
class Property:
    name: str
    code: str
    length_code: str | None = None  # if it is a list


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def wanted(self) -> dict[str, int]:
        """The places of the properties that are of use. Of two with one name, the first counts."""
        names = [part.name for part in self.properties]
        known = {"vertex": [*chain(*find_columns(names).values())], "face": CORNERS}.get(self.name, ())
        return {name: names.index(name) for name in known if name in names}

    def cut_short(self) -> InputError:
        return InputError(f"truncated or corrupt: the header promises {self.count:,} rows of '{self.name}'")


def read(path: Path) -> Contents:
    size = path.stat().st_size
    with path.open("rb") as file, TextIOWrapper(file, "latin-1") as text:
        order, elements = _read_header(file)
        rows, found = (line for line in text if not line.isspace()), {}
        for element in elements:
            if element.count > size:
                raise element.cut_short()
            if element.name == "vertex" and "points" not in find_columns(element.wanted):
                names = ", ".join(part.name for part in element.properties)
                raise InputError(f"no x, y and z among its fields ({names})")
            if element.count and element.properties:
                found[element.name] = _read_binary(file, size, element, order) if order else _read_text(rows, element)
    if "vertex" not in found:
        return Contents.merge([])
    return Contents(from_named(found["vertex"]), *islice(found.get("face", {}).values(), 1))


def _read_header(file: BinaryIO) -> tuple[str, list[Element]]:
    """The byte order, if any, and the elements up to the last that is of use."""
    if not (header := HEADER.match(file.read(1 << 20))):
        raise InputError("it has no complete PLY header")
    file.seek(header.end())
    order, elements = None, []
    for line in header[2].splitlines():
        match line.decode(errors="replace").split():
            case ["format", name, *_]:
                order = ORDERS.get(name)
            case ["element", name, count] if count.isdecimal():
                elements.append(Element(name, int(count)))
            case ["property", "list", length, kind, *name] if elements:
                elements[-1].properties.append(Property(" ".join(name), _code(kind), _code(length)))
            case ["property", kind, *name] if elements:
                elements[-1].properties.append(Property(" ".join(name), _code(kind)))
            case ["comment" | "obj_info", *_] | []:
                pass
            case words if elements:  # a remark before the elements is harmless, but this may be a damaged property
                raise InputError(f"its header has a line that is not PLY: {' '.join(words)}")
    if order is None:
        raise InputError("its header names no format of PLY")
    while elements and elements[-1].name not in ("vertex", "face"):
        elements.pop()
    return order, elements


def _code(kind: str) -> str:
    if not (code := CODES.get(NAMES.get(kind, kind))):
        raise InputError(f"its header has a property of the unknown type '{kind}'")
    return code


def _read_text(rows: Iterator[str], element: Element) -> Columns:
    """Every digit is kept, even of a value that is declared `float`."""
    wanted = element.wanted
    if wanted and not any(part.length_code for part in element.properties):
        reserve(10 * len(wanted) * element.count, "reading it")
        table = np.loadtxt(islice(rows, element.count), usecols=list(wanted.values()), ndmin=2, comments=None)
        if len(table) < element.count:
            raise element.cut_short()
        return dict(zip(wanted, table.T, strict=True))
    return _collect((_row(_taker(next(rows, "")), element) for _ in range(element.count)), element)


def _taker(line: str) -> Take:
    words = iter(line.split())
    return lambda _, count: [*islice(words, count)]


def _read_binary(file: BinaryIO, size: int, element: Element, order: str) -> Columns:
    """All at once, if every row's lists are as long as those of the first."""

    def take(code: str, count: int) -> Sequence[Any]:
        length = count * struct.calcsize(order + code)
        data = file.read(min(length, size))
        return struct.unpack(f"{order}{count}{code}", data) if len(data) == length else ()

    start, lengths = file.tell(), {}
    layout: list[tuple[str, str, tuple[int, ...]]] = []
    for place, (part, values) in enumerate(zip(element.properties, _row(take, element), strict=True)):
        if part.length_code:
            layout.append((f"length {place}", order + part.length_code, ()))
            lengths[f"length {place}"] = len(values)
        layout.append((str(place), order + part.code, (len(values),) if part.length_code else ()))
    dtype = np.dtype(layout)
    file.seek(start)
    if element.count * dtype.itemsize <= size - start:
        reserve(element.count * dtype.itemsize, "reading it")
        records = np.fromfile(file, dtype, element.count)
        if all((records[name] == length).all() for name, length in lengths.items()):
            columns = {name: records[str(place)] for name, place in element.wanted.items()}
            return {name: fans(values) if name in CORNERS else values for name, values in columns.items()}
        del records
        file.seek(start)
    elif not lengths:
        raise element.cut_short()
    return _collect((_row(take, element) for _ in range(element.count)), element)


def _collect(rows: Iterator[list[Sequence[Any]]], element: Element) -> Columns:
    wanted, values, polygons = element.wanted, array("d"), Polygons()
    reserve(9 * len(wanted) * element.count, "reading it")
    for row in rows:
        for name, place in wanted.items():
            if name in CORNERS:
                polygons.add([*map(int, row[place])])
            else:
                values.append(float(row[place][0]))
    if element.name == "face":
        return dict.fromkeys(wanted, polygons.triangles())
    return dict(zip(wanted, np.reshape(values, (element.count, -1)).T, strict=True))


def _row(take: Take, element: Element) -> list[Sequence[Any]]:
    """The values of each property."""

    def exactly(code: str, count: int) -> Sequence[Any]:
        if count < 0 or len(values := take(code, count)) < count:
            raise element.cut_short()
        return values

    return [
        exactly(part.code, int(exactly(part.length_code, 1)[0]) if part.length_code else 1)
        for part in element.properties
    ]
