"""The units of a coordinate reference system."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .cloud import Cloud

EARTH_RADIUS, DEGREE = 6_371_000, math.radians(1)
MODEL, GEOGRAPHIC_MODEL = 1024, 2  # GeoTIFF's key for the kind of system, and one of its values
GEOGRAPHIC, ANGLE_UNIT, PROJECTED, LENGTH_UNIT, VERTICAL, HEIGHT_UNIT = 2048, 2054, 3072, 3076, 4096, 4099


def with_units(cloud: Cloud, units: np.ndarray | None) -> Cloud:
    """The cloud, knowing the (3,) metres in a unit of x, y and z. The two kinds of foot count as one."""
    if units is not None and np.allclose(units, units[0], rtol=1e-3):
        return replace(cloud, metres=float(units[0]))
    return replace(cloud, units=units)


def units_of_wkt(wkt: str, points: np.ndarray) -> np.ndarray | None:
    """(3,) metres in a unit of x, y and z, among (N, 3) points. None if they are unknown."""
    if not (system := _parse(wkt)) or len(_factors(system)) < 2:
        return None
    across, _, *height = _factors(system)
    return _units(system.is_geographic, across, height[0] if height else None, points)


def units_of_geokeys(keys: Mapping[int, int], points: np.ndarray) -> np.ndarray | None:
    """The same from GeoTIFF's keys. A key for a unit overrides that of the system."""
    import pyproj

    def factor(unit_key: int, system_key: int) -> float | None:
        units = pyproj.get_units_map(auth_name="EPSG", allow_deprecated=True).values()
        stated = [unit.conv_factor for unit in units if unit.code == str(keys.get(unit_key))]
        system = _parse(f"EPSG:{keys[system_key]}") if system_key in keys else None
        fits = system and system.is_vertical == (system_key == VERTICAL)  # old files name an ellipsoid for heights
        return next(iter(stated + (_factors(system) if fits else [])), None)

    height = factor(HEIGHT_UNIT, VERTICAL)
    if PROJECTED not in keys and keys.get(MODEL, GEOGRAPHIC_MODEL * (GEOGRAPHIC in keys)) == GEOGRAPHIC_MODEL:
        return _units(True, factor(ANGLE_UNIT, GEOGRAPHIC) or DEGREE, height, points)
    across = factor(LENGTH_UNIT, PROJECTED)
    return _units(False, across, height, points) if across else None


def _units(angular: bool, across: float, height: float | None, points: np.ndarray) -> np.ndarray | None:
    """From the radians or metres in a unit of x and y, and the metres in a unit of z."""
    if not angular:
        return np.array([across, across, height or across])
    longitude, latitude = across * np.median(points[:: len(points) // 1000 + 1, :2], axis=0)
    if not (abs(longitude) <= 2 * math.pi and abs(latitude) < math.pi / 2):  # projected since, under the old label
        return None
    return np.array([EARTH_RADIUS * across * math.cos(latitude), EARTH_RADIUS * across, height or 1])


def _parse(text: str) -> Any:
    import pyproj

    try:
        return pyproj.CRS(text.strip("\0 \r\n"))
    except pyproj.exceptions.CRSError:
        return None


def _factors(system: Any) -> list[float]:
    """Of each axis, to radians or metres."""
    parts = system.sub_crs_list or [system]
    axes = (axis for part in parts for axis in (part.source_crs if part.is_bound else part).axis_info)
    return [axis.unit_conversion_factor for axis in axes]
