"""Where each scan's mesh goes."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ..errors import InputError
from ..io import MESH_SUFFIXES, check_mesh_path


def destinations(scans: Sequence[Path], out: str) -> list[Path]:
    """Paths that can be written, differ from each other, and are none of the scans."""
    target = Path(out)
    if target.is_dir() or not target.suffix or out.endswith(("/", os.sep)):
        paths = [target / f"{name}.ply" for name in _distinct_names(scans)]
    elif len(scans) == 1:
        paths = [target]
    elif target.suffix.lower() in MESH_SUFFIXES:
        raise InputError(f"{len(scans)} scans make {len(scans)} meshes, so the output must be a folder, not {out}")
    else:
        return destinations(scans, f"{out}/")
    for path in paths:
        check_mesh_path(path)
        if path.exists() and any(scan.exists() and path.samefile(scan) for scan in scans):
            raise InputError(f"{path} is an input, and would be overwritten: choose another output")
    return paths


def _distinct_names(scans: Sequence[Path]) -> list[str]:
    """Each scan's own name, numbered where an earlier scan has it. Some file systems ignore case."""
    names, own, used = [], {scan.stem.casefold() for scan in scans}, set[str]()
    for scan in scans:
        name = scan.stem
        if name.casefold() in used:
            name = next(f"{name}-{n}" for n in count(2) if f"{name}-{n}".casefold() not in own | used)
        names.append(name)
        used.add(name.casefold())
    return names
