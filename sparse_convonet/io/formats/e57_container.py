"""How E57 (ASTM E2807) stores things: checksummed pages, an XML tree, and records in bit-packed streams."""

import struct
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import BinaryIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from ...budget import reserve
from ...errors import InputError
from ..contents import require_points

PAGE, PAYLOAD = 1024, 1020  # bytes, with and without the checksum
BATCH = 4096  # pages at a time
CHUNK = 1 << 18  # integers at a time; a multiple of 8, so that each chunk starts on a whole byte
SECTION, DATA_PACKET = 1, 1
INT64 = np.iinfo(np.int64)


class Container:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size = file, file.seek(0, 2)
        file.seek(0)
        signature, length, start, text, page = struct.unpack("<8s8x4Q", file.read(48).ljust(48))
        if signature != b"ASTM-E57" or page != PAGE or length > self.size:
            raise InputError("truncated, corrupt or not E57")
        self.root = ElementTree.fromstring(self._read(_logical(start), text).rstrip(b"\0 "))
        for node in self.root.iter():
            node.tag = node.tag.rpartition("}")[2]

    def columns(self, vector: Element, types: Mapping[str, type]) -> dict[str, np.ndarray]:
        """The (N,) values of those fields of a compressed vector that are named, in the types that they are given."""
        count, prototype = int(vector.attrib["recordCount"]), vector.iterfind("prototype//*")
        fields = [node for node in prototype if node.get("type") not in ("Structure", "Vector")]
        wanted = {place: field for place, field in enumerate(fields) if field.tag in types}
        reserve(min(sum(count * _bits(field) / 7 for field in wanted.values()), self.size), "reading it")
        streams = self._streams(int(vector.attrib["fileOffset"]), wanted)
        for place, field in wanted.items():
            require_points(count, 8 * len(streams[place]) // _bits(field) if _bits(field) else count)
        return {field.tag: _decode(streams.pop(at), field, count, types[field.tag]) for at, field in wanted.items()}

    def _streams(self, offset: int, places: Collection[int]) -> dict[int, bytearray]:
        """Each packet holds the next piece of every field's stream."""
        kind, length, first = struct.unpack("<B7xQQ8x", self._read(_logical(offset), 32))
        if kind != SECTION:
            raise InputError("corrupt: its points are not where its XML says")
        streams = {place: bytearray() for place in places}
        for packet in self._packets(_logical(first), _logical(offset) + length):
            if packet[0] == DATA_PACKET:
                sizes = np.frombuffer(packet, "<u2", int.from_bytes(packet[4:6], "little"), 6).astype(int)
                ends = 6 + 2 * len(sizes) + sizes.cumsum()
                for place, stream in streams.items():
                    stream += packet[ends[place] - sizes[place] : ends[place]]
        return streams

    def _packets(self, start: int, end: int) -> Iterator[bytes]:
        while start + 4 <= end:
            data, at = self._read(start, min(end - start, BATCH * PAYLOAD)), 0
            while max(at + 4, stop := at + 1 + int.from_bytes(data[at + 2 : at + 4], "little")) <= len(data):
                yield data[at:stop]
                at = stop
            if not at:
                raise InputError("corrupt: a packet of points runs past its section")
            start += at

    def _read(self, start: int, length: int) -> bytes:
        """From a logical offset, which counts no checksums."""
        first, last = start // PAYLOAD, (start + length - 1) // PAYLOAD
        if (last + 1) * PAGE > self.size:
            raise InputError("truncated or corrupt: it refers to more than the file holds")
        self.file.seek(first * PAGE)
        pages = np.frombuffer(self.file.read((last + 1 - first) * PAGE), np.uint8).reshape(-1, PAGE)
        if (_crc32c(pages.view("<u4")[:, :-1]) != pages.view(">u4")[:, -1]).any():
            raise InputError("corrupt: a checksum does not match")
        return pages[:, :PAYLOAD].tobytes()[start % PAYLOAD :][:length]


def number(node: Element, raw: float | None = None) -> float:
    """The value of a Float, Integer or ScaledInteger, or else what a `raw` value of that field stands for."""
    raw = float((node.text or "").strip() or 0) if raw is None else raw
    return raw * float(node.get("scale", 1)) + float(node.get("offset", 0))


def _logical(offset: int) -> int:
    return offset // PAGE * PAYLOAD + offset % PAGE


def _bits(field: Element) -> int:
    if field.get("type") == "Float":
        return 32 if field.get("precision") == "single" else 64
    return (int(field.get("maximum", INT64.max)) - int(field.get("minimum", INT64.min))).bit_length()


def _decode(stream: bytearray, field: Element, count: int, kind: type) -> np.ndarray:
    """An integer is stored as its excess over the field's minimum, in as few bits as the range needs."""
    reserve(count * np.dtype(kind).itemsize, "reading it")
    if field.get("type") == "Float":
        return np.frombuffer(stream, f"<f{_bits(field) // 8}", count).astype(kind)
    out: np.ndarray = np.empty(count, kind)
    bits, least = _bits(field), np.int64(field.get("minimum", INT64.min))
    for start in range(0, count, CHUNK):
        places = bits * np.arange(min(CHUNK, count - start))
        data = bytes(stream[start * bits // 8 : (start + CHUNK) * bits // 8]) + bytes(9)
        words = np.ndarray(len(data) - 7, "<u8", data, strides=1)  # one at every byte
        shifts = (places & 7).astype(np.uint64)
        excess = words[places >> 3] >> shifts
        if bits > 57:  # it may reach into a ninth byte
            excess |= words[(places >> 3) + 1] << 8 - shifts
        values = (excess & np.uint64((1 << bits) - 1)).view(np.int64) + least
        out[start : start + CHUNK] = values * float(field.get("scale", 1)) + float(field.get("offset", 0))
    return out


def _crc32c(words: np.ndarray) -> np.ndarray:
    """(P,) checksums of (P, W) little-endian words, all pages in step."""
    (low, high), state = _crc_tables(), np.full(len(words), 0xFFFFFFFF, np.uint32)
    for column in np.ascontiguousarray(words.T):
        state ^= column
        state = low.take(state & 0xFFFF) ^ high.take(state >> 16)
    return ~state


@cache
def _crc_tables() -> np.ndarray:
    """(2, 65536): what 32 steps make of the low and of the high half of the state."""
    states = np.arange(1 << 16, dtype=np.uint32) << np.array([[0], [16]], np.uint32)
    for _ in range(32):
        states = states >> 1 ^ (states & 1) * np.uint32(0x82F63B78)
    return states
