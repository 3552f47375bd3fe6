"""ScanNet's RGB-D recordings, version 4, one frame at a time."""

import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from ...budget import reserve
from ...errors import InputError
from ..contents import Contents
from ..fusion import POOL, View, fuse, keyframes

VERSION, MAX_SIDE = 4, 8192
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


def read(path: Path) -> Contents:
    size = path.stat().st_size
    with path.open("rb") as file:
        header = _read_header(file, size)
        starts = list(keyframes(_poses(file, size, int(header["frames"]))))
        if not starts:
            raise InputError("none of its frames has a camera pose")
        reserve(130 * min(POOL, len(starts) * int(header["depth_size"].prod())), "reading it")
        return Contents(fuse((_read_view(file, header, start) for start in starts), len(starts)))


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


def _poses(file: BinaryIO, size: int, count: int) -> Iterator[tuple[int, np.ndarray]]:
    """Where each frame starts in the file, and its (4, 4) pose. The images are skipped."""
    for _ in range(count):
        start = file.tell()
        if (end := start + FRAME.itemsize) <= size:
            frame = _record(file, FRAME)
            end += int(frame["colour_bytes"]) + int(frame["depth_bytes"])
        if end > size:
            raise InputError(f"truncated or corrupt: the header promises {count:,} frames, more than the file holds")
        file.seek(end)
        yield start, frame["pose"]


def _read_view(file: BinaryIO, header: np.void, start: int) -> View:
    file.seek(start)
    frame = _record(file, FRAME)
    colour, depth = file.read(frame["colour_bytes"]), file.read(frame["depth_bytes"])
    width, height = header["depth_size"].tolist()
    if header["depth_compression"] == ZLIB:
        depth = zlib.decompressobj().decompress(depth, 2 * width * height + 1)
    if len(depth) != 2 * width * height:
        raise InputError(f"corrupt: a depth image does not have {width} by {height} pixels")
    depths = np.frombuffer(depth, "<u2").reshape(height, width) / header["depth_shift"]
    return View(
        frame["pose"], header["depth"]["intrinsic"][:3, :3], depths, *(_picture(header, colour) if colour else ())
    )


def _picture(header: np.void, data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """A colour image, and the projection into it from the depth camera's coordinates."""
    size = tuple(header["colour_size"].tolist())
    raw = header["colour_compression"] == RAW
    image = Image.frombytes("RGB", size, data) if raw else Image.open(BytesIO(data), formats=["JPEG", "PNG"])
    image.draft("RGB", (320, 240))  # a JPEG decodes several times faster when it is shrunk
    x, y = np.divide(image.size, size)
    shrink = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    return np.asarray(image.convert("RGB")), shrink @ header["colour"]["intrinsic"][:3] @ header["depth"]["extrinsic"]


def _record(file: BinaryIO, dtype: np.dtype) -> np.void:
    return np.frombuffer(file.read(dtype.itemsize), dtype)[0]
