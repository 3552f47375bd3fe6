"""Wavefront OBJ, with vertex colours or with a material and its picture."""

import os
from pathlib import Path
from typing import BinaryIO

import numpy as np
from trimesh import Trimesh

from ...atomic import atomic_path
from ..appearance import Texture, vertex_colours
from .rows import POINT, joined, write_rows
from .vertices import welded

MATERIAL = "newmtl scan\nKa 0 0 0\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd {}\n"


def write(mesh: Trimesh, file: BinaryIO) -> None:
    if (colours := vertex_colours(mesh)) is None:
        write_rows(file, f"v {POINT}", joined(mesh.vertices))
    else:
        rows = (part / [1, 1, 1, 255, 255, 255] for part in joined(mesh.vertices, colours[:, :3]))
        write_rows(file, f"v {POINT} %.6f %.6f %.6f", rows)
    write_rows(file, "f %d %d %d", (faces + 1 for faces in joined(mesh.faces)))


def write_textured(mesh: Trimesh, file: BinaryIO, texture: Texture, material: Path, picture: Path) -> None:
    """The seams are closed, so a solid stays one. Neither of the other two files appears before all are written."""
    places, rows = welded(np.asarray(mesh.vertices))
    file.write(os.fsencode(f"mtllib {material.name}\nusemtl scan\n"))
    write_rows(file, f"v {POINT}", joined(places))
    write_rows(file, "vt %.7f %.7f", joined(texture.uv))
    corners = (np.dstack([rows[faces], faces]).reshape(-1, 6) + 1 for faces in joined(mesh.faces))
    write_rows(file, "f %d/%d %d/%d %d/%d", corners)
    file.flush()
    with atomic_path(material) as text:
        text.write_bytes(os.fsencode(MATERIAL.format(picture.name)))
        with atomic_path(picture) as temporary, temporary.open("wb") as jpeg:
            texture.write_jpeg(jpeg)
