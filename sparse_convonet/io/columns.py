"""Finding the points, normals and colours among a table's columns, by their names."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..budget import reserve
from ..errors import InputError
from .cloud import Cloud
from .contents import as_cloud

UNIT = re.compile(r"\s*[(\[][^)\]]*[)\]]")  # as in "X (m)" and "X[m]"
TYPES = {"points": np.float64, "normals": np.float32}


def _axes(*patterns: str) -> list[tuple[str, ...]]:
    return [tuple(pattern.format(axis) for axis in "xyz") for pattern in patterns]


# Spellings in lower case without punctuation, most trusted first. ParaView numbers its axes.
SPELLINGS: dict[str, list[tuple[str, ...]]] = {
    "points": [
        *_axes("{}", "{}m", "{}mm", "pos{}", "position{}", "point{}", "{}coord", "coord{}", "{}coordinate"),
        *[(*plan, up) for plan in [("x", "y"), ("easting", "northing")] for up in ("z", "elevation", "height")],
        ("points0", "points1", "points2"),
    ],
    "normals": [*_axes("n{}", "normal{}"), ("normals0", "normals1", "normals2")],
    "colours": [
        ("red", "green", "blue"),
        ("r", "g", "b"),
        ("rf", "gf", "bf"),
        ("diffusered", "diffusegreen", "diffuseblue"),
    ],
}


def find_columns(names: Iterable[str]) -> dict[str, list[str]]:
    """The three names that hold each of "points", "normals" and "colours", for those that are there."""
    plain = {re.sub(r"[^a-z0-9]", "", UNIT.sub("", name).lower()): name for name in reversed(list(names))}
    found: dict[str, list[str]] = {}
    for role, spellings in SPELLINGS.items():
        for spelling in spellings:
            if all(name in plain for name in spelling):
                found.setdefault(role, [plain[name] for name in spelling])
    return found


def from_named(columns: Mapping[str, np.ndarray]) -> Cloud:
    """A cloud from (N,) columns with names."""
    found = find_columns(columns)
    if "points" not in found:
        raise InputError(f"no x, y and z among its fields ({', '.join(columns)})")
    return as_cloud(
        **{role: _stack([columns[name] for name in names], TYPES.get(role)) for role, names in found.items()}
    )


def _stack(columns: list[np.ndarray], dtype: type | None) -> np.ndarray:
    reserve(3 * len(columns[0]) * np.dtype(dtype or columns[0].dtype).itemsize, "reading it")
    return np.stack(columns, axis=1, dtype=dtype)


def fields(records: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of a structured array."""
    return {name: records[name].reshape(-1) for name in records.dtype.names or ()}


def parse_names(names: str | Sequence[str]) -> list[str]:
    """What a user calls the columns of a table, from the first on, as in "id,x,y,z"."""
    names = re.split(r"\s*,\s*|\s+", names.strip()) if isinstance(names, str) else list(names)
    if "points" not in find_columns(names):
        raise InputError(f"the columns '{','.join(names)}' must include x, y and z")
    return names
