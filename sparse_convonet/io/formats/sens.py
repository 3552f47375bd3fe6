"""ScanNet's RGB-D recordings, version 4, one frame at a time."""

import struct
import zlib
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from ...errors import InputError
from ..recordings.frame import MAX_SIDE, Frame

VERSION = 4
RAW, ZLIB = 0, 1  # kinds of compression. Colour that is not raw is PNG or JPEG
CAMERA = np.dtype([("intrinsic", "<f4", (4, 4)), ("extrinsic", "<f4", (4, 4))])
HEADER = np.dtype(
    [
        ("colour", CAMERA),
        ("depth", CAMERA),
        ("colour_compression", "<i4"),
        ("depth_compression", "<i4"),
        ("colour_size", "<u4", 2),  # width and height
        ("depth_size", "<u4", 2),
        ("depth_shift", "<f4"),  # steps in a metre
        ("frames", "<u8"),
    ]
)
FRAME = np.dtype([("pose", "<f4", (4, 4)), ("times", "<u8", 2), ("colour_bytes", "<u8"), ("depth_bytes", "<u8")])


def frames(path: Path) -> Iterator[Frame]:
    size = path.stat().st_size
    with path.open("rb") as file:
        header = _read_header(file, size)
        intrinsics, scale = header["depth"]["intrinsic"][:3, :3], float(header["depth_shift"])
        to_colour = header["colour"]["intrinsic"][:3] @ header["depth"]["extrinsic"]
        for _ in range(count := int(header["frames"])):
            if (end := (start := file.tell() + FRAME.itemsize)) <= size:
                frame = _record(file, FRAME)
                middle = start + int(frame["colour_bytes"])
                end = middle + int(frame["depth_bytes"])
            if end > size:
                raise InputError(
                    f"truncated or corrupt: the header promises {count:,} frames, more than the file holds"
                )
            file.seek(end)
            depth = partial(_depths, header, path, middle, end) if end > middle else None
            colour = partial(_picture, header, path, start, middle) if middle > start else None
            yield Frame(frame["pose"], intrinsics, depth, colour, scale, to_colour=to_colour)


def _read_header(file: BinaryIO, size: int) -> np.void:
    version, name_length = struct.unpack("<IQ", file.read(12).ljust(12))
    if version != VERSION:
        raise InputError(f"it is not a recording in version {VERSION} of the .sens format")
    if 12 + name_length + HEADER.itemsize > size:
        raise InputError("it has no complete header")
    file.seek(name_length, 1)
    header = _record(file, HEADER)
    if header["depth_compression"] not in (RAW, ZLIB):
        raise InputError("its depth is neither raw nor zlib; ScanNet's own tools can convert it")
    if max(*header["depth_size"], *header["colour_size"]) > MAX_SIDE or not header["depth_shift"] > 0:
        raise InputError("its header is corrupt: the size or the scale of its images is absurd")
    return header


def _depths(header: np.void, path: Path, start: int, end: int) -> np.ndarray:
    (width, height), data = header["depth_size"].tolist(), _bytes(path, start, end)
    if header["depth_compression"] == ZLIB:
        data = zlib.decompressobj().decompress(data, 2 * width * height + 1)
    if len(data) != 2 * width * height:
        raise InputError(f"corrupt: a depth image does not have {width} by {height} pixels")
    return np.frombuffer(data, "<u2").reshape(height, width)


def _picture(header: np.void, path: Path, start: int, end: int) -> Image.Image:
    if header["colour_compression"] == RAW:
        return Image.frombytes("RGB", tuple(header["colour_size"].tolist()), _bytes(path, start, end))
    return Image.open(BytesIO(_bytes(path, start, end)), formats=["JPEG", "PNG"])


def _bytes(path: Path, start: int, end: int) -> bytes:
    return np.fromfile(path, np.uint8, end - start, offset=start).tobytes()


def _record(file: BinaryIO, dtype: np.dtype) -> np.void:
    return np.frombuffer(file.read(dtype.itemsize), dtype)[0]
