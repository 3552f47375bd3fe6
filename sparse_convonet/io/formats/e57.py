"""E57: any number of scans, each with its own pose."""

from pathlib import Path

import numpy as np
from pye57 import E57, ScanHeader, libe57
from pye57.utils import convert_spherical_to_cartesian
from scipy.spatial.transform import Rotation

from ...errors import InputError
from ..cloud import Cloud
from ..contents import Contents, as_bytes, require_points
from ..sensor import is_seen_from_origin

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
COLOURS = ("colorRed", "colorGreen", "colorBlue")
INVALID = ("cartesianInvalidState", "sphericalInvalidState")
CHUNK = 1 << 18  # points at a time, so that memory follows what the file holds and not what its header claims


def read(path: Path) -> Contents:
    try:
        with E57(str(path)) as file:
            scans = [file.get_header(index) for index in range(file.scan_count)]
            return Contents.merge([Contents(_read_scan(file, scan)) for scan in scans if scan.point_count])
    except libe57.E57Exception as error:  # the lines after the first are for the library's developers
        raise InputError(f"truncated, corrupt or not E57: {str(error).splitlines()[0]}") from error


def _read_scan(file: E57, scan: ScanHeader) -> Cloud:
    columns = _read_columns(file, scan)

    def triple(names: tuple[str, ...]) -> np.ndarray | None:
        return np.stack([columns.pop(name) for name in names], axis=1) if names[0] in columns else None

    points, spherical, normals, colours = map(triple, (CARTESIAN, SPHERICAL, NORMALS, COLOURS))
    invalid = columns.get(INVALID[points is None], 0)
    if points is None:
        points = convert_spherical_to_cartesian(spherical)
    points[np.flatnonzero(invalid)] = np.nan
    if colours is not None:
        if scan.node.isDefined("colorLimits"):
            colours /= scan["colorLimits"]["colorRedMaximum"].value() or 1
        colours = as_bytes(colours)

    rotation = Rotation.from_quat(_pose(scan, "rotation", "xyzw") or [0, 0, 0, 1])
    translation = np.array(_pose(scan, "translation", "xyz") or [0, 0, 0])
    if normals is None:  # exporters give a merged cloud the identity pose, or one that is only an offset
        posed = spherical is not None or translation.any() or rotation.magnitude() > 0
        normals = _towards_origin(points) if is_seen_from_origin(points, claimed=bool(posed)) else None
    points = rotation.apply(points)
    points += translation
    return Cloud(points, None if normals is None else normals @ rotation.as_matrix().T.astype(np.float32), colours)


def _pose(scan: ScanHeader, part: str, axes: str) -> list[float] | None:
    return [scan["pose"][part][axis].value() for axis in axes] if scan.node.isDefined(f"pose/{part}") else None


def _read_columns(file: E57, scan: ScanHeader) -> dict[str, np.ndarray]:
    """(N,) columns. `E57.read_scan` trusts the point count, and has no normals or 16-bit colours."""
    names = [name for name in CARTESIAN + SPHERICAL + NORMALS + COLOURS + INVALID if name in scan.point_fields]
    chunk, buffers = np.empty((len(names), CHUNK)), libe57.VectorSourceDestBuffer()
    for name, row in zip(names, chunk, strict=True):
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, row, CHUNK, True, True))
    reader = scan.points.reader(buffers)
    types = {
        name: float if name in CARTESIAN + SPHERICAL else bool if name in INVALID else np.float32 for name in names
    }
    parts: dict[str, list[np.ndarray]] = {name: [] for name in names}
    try:
        for count in iter(reader.read, 0):
            for name, row in zip(names, chunk, strict=True):
                parts[name].append(row[:count].astype(types[name]))
    finally:
        reader.close()
    require_points(scan.point_count, sum(map(len, parts[names[0]])))
    return {name: np.concatenate(parts.pop(name)) for name in names}


def _towards_origin(points: np.ndarray) -> np.ndarray:
    rays = points.astype(np.float32)
    rays /= -np.linalg.norm(rays, axis=1, keepdims=True).clip(min=1e-30)
    return rays
