"""OFF, or COFF with colours."""

from typing import BinaryIO

from trimesh import Trimesh

from ..appearance import vertex_colours
from .rows import POINT, joined, write_rows


def write(mesh: Trimesh, file: BinaryIO) -> None:
    colours = vertex_colours(mesh)
    file.write(f"{'OFF' if colours is None else 'COFF'}\n{len(mesh.vertices)} {len(mesh.faces)} 0\n".encode())
    if colours is None:
        write_rows(file, POINT, joined(mesh.vertices))
    else:
        write_rows(file, f"{POINT} %d %d %d %d", joined(mesh.vertices, colours))
    write_rows(file, "3 %d %d %d", joined(mesh.faces))
