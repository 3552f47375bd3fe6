"""Meshes to files, without losing the precision of georeferenced coordinates."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from ..atomic import atomic_path
from ..errors import InputError
from ..geometry import UpLike, upright
from .appearance import texture_of
from .paths import check_writable
from .up import up_of

if TYPE_CHECKING:
    from trimesh import Trimesh

MESH_SUFFIXES = (".ply", ".obj", ".glb", ".stl", ".off")
ATTRIBUTE_SUFFIXES = (".ply", ".glb")  # the formats that hold values for each vertex,
TEXTURE_SUFFIXES = (".glb", ".obj")  # and a texture


def check_mesh_path(path: str | Path) -> None:
    """Raise InputError if no mesh can be written to `path`. Creates nothing."""
    path = Path(path)
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path}: unknown extension; meshes are written as {' '.join(MESH_SUFFIXES)}")
    check_writable(path)


def texture_paths(path: Path) -> dict[str, Path]:
    """The files that go beside a textured mesh. OBJ and MTL cannot quote a name, so theirs have no spaces."""
    if path.suffix.lower() != ".obj":
        return {}
    stem = re.sub(r"^-|[\s#\\]", "_", path.stem)
    if stem != path.stem:  # or they might replace another mesh's
        stem += f"_{crc32(os.fsencode(path.stem)):08x}"
    return {"material": path.with_name(f"{stem}.mtl"), "texture": path.with_name(f"{stem}.texture.jpg")}


def write_mesh(mesh: Trimesh, path: str | Path, *, up: UpLike | None = None) -> None:
    """Write `mesh` atomically in the format that the extension names. A GLB is turned so that `up` becomes y."""
    from .writers import glb, obj, off, ply, stl

    path, texture = Path(path), texture_of(mesh)
    check_mesh_path(path)
    for beside in texture_paths(path).values() if texture else ():
        check_writable(beside)
    if not len(mesh.faces):
        raise InputError(f"{path}: the mesh is empty")
    try:
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            match path.suffix.lower():
                case ".ply":
                    ply.write(mesh, file)
                case ".off":
                    off.write(mesh, file)
                case ".glb":
                    glb.write(mesh, file, upright(up_of(mesh, up), "y"))
                case ".obj" if texture:
                    obj.write_textured(mesh, file, texture, *texture_paths(path).values())
                case ".obj":
                    obj.write(mesh, file)
                case ".stl":
                    stl.write(mesh, file)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: cannot write it ({getattr(error, 'strerror', None) or error})") from error
