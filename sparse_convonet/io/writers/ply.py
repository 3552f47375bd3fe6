"""Binary PLY, as array dumps: trimesh's writer has no doubles, and plyfile's writes faces one by one."""

from typing import BinaryIO

import numpy as np
from trimesh import Trimesh

from ..appearance import vertex_colours
from .rows import parts
from .vertices import attributes, fits_single

TYPES = {"<f4": "float", "<f8": "double", "|u1": "uchar"}


def write(mesh: Trimesh, file: BinaryIO) -> None:
    points, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    columns = dict(zip("xyz", points.T, strict=True))
    if (colours := vertex_colours(mesh)) is not None:
        columns |= zip(("red", "green", "blue"), colours.T[:3], strict=True)
    for name, values in attributes(mesh).items():
        columns.setdefault(name, values)
    types = {name: values.dtype.str for name, values in columns.items()}
    types |= dict.fromkeys("xyz", "<f4" if fits_single(points) else "<f8")
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(points)}",
        *(f"property {TYPES[kind]} {name}" for name, kind in types.items()),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    file.write("\n".join(header).encode())
    for part in parts(points):
        file.write(np.rec.fromarrays([values[part] for values in columns.values()], list(types.items())).tobytes())
    for part in parts(faces):
        file.write(np.rec.fromarrays([np.full(len(faces[part]), 3), *faces[part].T], "u1,<i4,<i4,<i4").tobytes())
