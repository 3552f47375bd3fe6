"""Where each scan's mesh goes."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..io import MESH_SUFFIXES, check_mesh_path
from ..io.paths import distinct_names


def destinations(names: Sequence[str], out: str, extension: str | None = None, default: str = "ply") -> list[Path]:
    """A different mesh file for each name. `out` is that file, or a folder for files with the `extension`."""
    target = Path(out)
    if target.is_dir() or not target.suffix or out.endswith(("/", os.sep)):
        return [target / f"{name}.{extension or default}" for name in distinct_names(names)]
    if len(names) == 1:
        check_mesh_path(target)
        if extension and target.suffix.lower() != f".{extension}":
            raise InputError(f"{out} does not end in .{extension}: --format is for a folder of meshes")
        return [target]
    if target.suffix.lower() in MESH_SUFFIXES:
        raise InputError(f"{len(names)} scans make {len(names)} meshes: the output must be a folder, or give --merge")
    return destinations(names, f"{out}/", extension, default)
