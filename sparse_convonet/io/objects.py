"""Scans that a program already holds. Other libraries' objects are known by their attributes, so none is imported."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from ..errors import InputError
from .cloud import Cloud
from .contents import Contents, as_bytes, as_cloud
from .read import cloud_of, read_cloud

# A Cloud, an (N, 3) array or tensor, a cloud or mesh of trimesh or Open3D, or a file's path. Open3D has no types.
type ScanLike = Any


def to_cloud(scan: ScanLike) -> Cloud:
    """A mesh is sampled as its file would be. Arrays of the right type are not copied."""
    if isinstance(scan, Cloud):
        normals = None if scan.normals is None else as_rows(scan.normals, "normals", np.float32)
        colours = None if scan.colours is None else np.asarray(scan.colours)
        if any(part is not None and part.shape != (len(scan), 3) for part in (normals, colours)):
            raise InputError(f"normals and colours need three values for each of the {len(scan):,} points")
        colours = None if colours is None else as_bytes(colours)
        points = as_rows(scan.points, "points")
        return replace(scan, points=points, normals=normals, colours=colours, sensors=_sensors(scan))
    if isinstance(scan, str | PathLike):
        return read_cloud(scan)
    if hasattr(scan, "to_legacy"):
        return to_cloud(scan.to_legacy())
    if hasattr(scan, "get_axis_aligned_bounding_box"):
        return cloud_of(_open3d_contents(scan).finite())
    if hasattr(scan, "apply_transform"):
        return cloud_of(_trimesh_contents(scan).finite())
    return Cloud(as_rows(scan, "points"))


def as_rows(values: Any, name: str, dtype: type = np.float64) -> np.ndarray:
    """An (N, 3) array from an array, a list, or a tensor on any device."""
    try:
        array: np.ndarray = np.asarray(
            values.detach().cpu().double() if hasattr(values, "detach") else values, dtype, "C"
        )
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers of shape (N, 3), and this {type(values).__name__} is not") from None
    if array.ndim != 2 or array.shape[1] != 3:
        raise InputError(f"{name} must have shape (N, 3), not {array.shape}")
    return array


def _sensors(cloud: Cloud) -> np.ndarray | None:
    if cloud.sensors is None:
        return None
    sensors = cloud.sensors if hasattr(cloud.sensors, "shape") else np.asarray(cloud.sensors)
    if (shape := tuple(sensors.shape)) not in ((3,), (len(cloud), 3)):
        raise InputError(f"sensors must be one place of shape (3,), or one for each of the {len(cloud):,} points")
    return as_rows(sensors[None] if len(shape) == 1 else sensors, "sensors").reshape(shape)


def _trimesh_contents(part: Any) -> Contents:
    """A mesh or a cloud; or all those of a scene, each where the scene puts it."""
    if hasattr(part, "dump"):
        return Contents.merge([_trimesh_contents(one) for one in part.dump() if hasattr(one, "vertices")])
    coloured = getattr(part.visual, "kind", None) == "vertex" and len(part.visual.vertex_colors) == len(part.vertices)
    vertices = as_cloud(part.vertices, colours=part.visual.vertex_colors[:, :3] if coloured else None)
    return Contents(vertices, np.array(getattr(part, "faces", []), np.int64).reshape(-1, 3))


def _open3d_contents(geometry: Any) -> Contents:
    if hasattr(geometry, "triangles"):
        columns, faces = (geometry.vertices, (), geometry.vertex_colors), np.array(geometry.triangles, np.int64)
    else:
        columns, faces = (geometry.points, geometry.normals, geometry.colors), np.empty((0, 3), np.int64)
    points, *others = map(np.asarray, columns)
    return Contents(as_cloud(points, *(values if len(values) else None for values in others)), faces)
