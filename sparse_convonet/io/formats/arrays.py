"""NumPy's NPY and NPZ. Nothing is ever unpickled."""

from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from numpy.lib.npyio import NpzFile

from ...errors import InputError
from ..cloud import Cloud
from ..columns import fields, from_named, from_unnamed
from ..contents import Contents, as_cloud

KEYS = {
    "points": ("points", "xyz", "vertices"),
    "normals": ("normals",),
    "colours": ("colours", "colors", "rgb"),
}


def read(path: Path) -> Contents:
    if path.suffix.lower() == ".npy":
        return Contents(_from_array(open_memmap(path, "r")))
    with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
        found = {role: key for role, keys in KEYS.items() for key in archive if key.lower() in keys}
        if len(archive) == 1 or list(found) == ["points"]:
            return Contents(_from_array(archive[found.get("points", archive.files[0])]))
        if "points" not in found:
            return Contents(from_named(archive))
        return Contents(as_cloud(**{role: _as_table(archive[key])[:, :3] for role, key in found.items()}))


def _from_array(array: np.ndarray) -> Cloud:
    return from_named(fields(array)) if array.dtype.names else from_unnamed(_as_table(array))


def _as_table(array: np.ndarray) -> np.ndarray:
    """(N, C) from (N, C), an organised (H, W, C) or a transposed (3, N)."""
    table = array.T if array.ndim == 2 and len(array) == 3 and array.shape[1] > 16 else array
    if table.dtype.kind not in "fiu" or table.ndim < 2 or not 3 <= table.shape[-1] <= 16:
        raise InputError(f"expected numbers of shape (N, 3) to (N, 16), found {array.dtype} of shape {array.shape}")
    return table.reshape(-1, table.shape[-1])
