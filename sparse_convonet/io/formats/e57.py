"""E57: any number of scans, each with its own pose."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from ...budget import reserve
from ...errors import InputError
from ...preprocess.origin import is_seen_from_origin
from ..cloud import Cloud
from ..contents import Contents, as_bytes, moved
from .e57_container import Container, number

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
NORMALS = ("normalX", "normalY", "normalZ")
COLOURS = ("colorRed", "colorGreen", "colorBlue")
INVALID = {CARTESIAN: "cartesianInvalidState", SPHERICAL: "sphericalInvalidState"}


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        container = Container(file)
        scans = [(scan, vector) for scan in container.root.iterfind("data3D/*") for vector in scan.iterfind("points")]
        filled = (pair for pair in scans if int(pair[1].attrib["recordCount"]))
        return Contents.merge([Contents(_read_scan(container, *pair)) for pair in filled])


def _read_scan(container: Container, scan: Element, vector: Element) -> Cloud:
    axes = SPHERICAL if vector.find(f"prototype/{CARTESIAN[0]}") is None else CARTESIAN
    types = dict.fromkeys(NORMALS + COLOURS, np.float32) | dict.fromkeys(axes, float) | {INVALID[axes]: bool}
    columns = container.columns(vector, types)
    if axes[0] not in columns:
        raise InputError("one of its scans has no coordinates")
    reserve(56 * len(columns[axes[0]]), "reading it")

    def triple(names: tuple[str, ...]) -> np.ndarray:
        return np.stack([columns.pop(name) for name in names], axis=1)

    points = triple(axes) if axes == CARTESIAN else _cartesian(*map(columns.pop, axes))
    points[np.flatnonzero(columns.get(INVALID[axes], 0))] = np.nan
    colours = _colours(triple(COLOURS), scan) if COLOURS[0] in columns else None
    normals, pose = triple(NORMALS) if NORMALS[0] in columns else None, _pose(scan)
    # Exporters give a merged cloud the identity pose, or one that is only an offset.
    seen = is_seen_from_origin(points, claimed=axes == SPHERICAL or not np.array_equal(pose, np.eye(4)))
    if seen and normals is None:
        normals = _towards_origin(points)
    return replace(moved(Cloud(points, normals, colours), pose), sensors=pose[:3, 3].copy() if seen else None)


def _cartesian(ranges: np.ndarray, azimuths: np.ndarray, elevations: np.ndarray) -> np.ndarray:
    level = ranges * np.cos(elevations)
    return np.stack([level * np.cos(azimuths), level * np.sin(azimuths), ranges * np.sin(elevations)], axis=1)


def _colours(values: np.ndarray, scan: Element) -> np.ndarray | None:
    """Between the scan's limits or, if it states none, those of the fields. Bytes in a wider field stay bytes."""
    wide = values.max() > 255
    for channel, name in zip(values.T, COLOURS, strict=True):
        least, most = (scan.find(f"colorLimits/{name}{end}") for end in ("Minimum", "Maximum"))
        if most is not None and number(most):
            low, high = 0 if least is None else number(least), number(most)
        elif (field := scan.find(f"points/prototype/{name}")) is not None and _is_bounded(field) and wide:
            low, high = 0, number(field, float(field.attrib["maximum"]))
        else:
            continue
        channel[:] = (channel - low) / (high - low or 1)
    return as_bytes(values)


def _is_bounded(field: Element) -> bool:
    return float(field.get("maximum", "inf")) < 1 << 16


def _pose(scan: Element) -> np.ndarray:
    def part(name: str, axes: str) -> list[float]:
        return [number(node) for axis in axes for node in scan.iterfind(f"pose/{name}/{axis}")]

    pose, quaternion = np.eye(4), part("rotation", "xyzw")
    if any(quaternion):
        pose[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    pose[:3, 3] = part("translation", "xyz") or 0
    return pose


def _towards_origin(points: np.ndarray) -> np.ndarray:
    rays = points.astype(np.float32)
    rays /= -np.linalg.norm(rays, axis=1, keepdims=True).clip(min=1e-30)
    return rays
