"""NumPy's NPY and NPZ. Nothing is ever unpickled."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from numpy.lib.npyio import NpzFile

from ...budget import reserve
from ...errors import InputError
from ..cloud import Cloud
from ..columns import fields, find_columns, from_named
from ..contents import Contents, as_cloud
from ..unnamed import from_unnamed

KEYS = {
    "points": ("points", "xyz", "vertices"),
    "normals": ("normals",),
    "colours": ("colours", "colors", "rgb"),
}


def read(path: Path, names: list[str] | None) -> Contents:
    if path.suffix.lower() == ".npy":
        reserve(path.stat().st_size, "reading it")
        return Contents(_from_array(open_memmap(path, "r"), names))
    with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:

        def load(key: str) -> np.ndarray:
            assert archive.zip
            reserve(archive.zip.getinfo(f"{key}.npy").file_size, "reading it")
            return archive[key]

        keys = [key for key in archive if key != "sensors"]
        found = {role: key for role, known in KEYS.items() for key in keys if key.lower() in known}
        if len(keys) == 1 or list(found) == ["points"]:
            cloud = _from_array(load(found.get("points", keys[0])), names)
        elif "points" in found:
            cloud = as_cloud(**{role: _as_table(load(key))[:, :3] for role, key in found.items()})
        else:
            wanted = [*chain(*find_columns(keys).values())]
            cloud = from_named({key: load(key).reshape(-1) if key in wanted else np.empty(0) for key in keys})
        return Contents(replace(cloud, sensors=_sensors(load("sensors"), cloud)) if "sensors" in archive else cloud)


def _from_array(array: np.ndarray, names: list[str] | None) -> Cloud:
    if array.dtype.names:
        return from_named(fields(array))
    table = _as_table(array)
    return from_named(dict(zip(names, table.T, strict=False))) if names else from_unnamed(table)


def _sensors(array: np.ndarray, cloud: Cloud) -> np.ndarray:
    if array.shape in ((3,), (1, 3)):
        return array.reshape(3).astype(np.float64)
    if array.size != cloud.points.size:
        raise InputError(f"its sensors must be one place of shape (3,), or one for each of the {len(cloud):,} points")
    return as_cloud(_as_table(array)).points


def _as_table(array: np.ndarray) -> np.ndarray:
    """(N, C) from (N, C), an organised (H, W, C) or a transposed (3, N)."""
    table = array.T if array.ndim == 2 and len(array) == 3 and array.shape[1] > 16 else array
    if table.dtype.kind not in "fiu" or table.ndim < 2 or not 3 <= table.shape[-1] <= 16:
        raise InputError(f"expected numbers of shape (N, 3) to (N, 16), found {array.dtype} of shape {array.shape}")
    return table.reshape(-1, table.shape[-1])
