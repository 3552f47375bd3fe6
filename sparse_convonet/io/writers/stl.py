"""STL: binary, or text where binary's single precision would not do."""

from typing import BinaryIO

import numpy as np
from trimesh import Trimesh

from .rows import parts, write_rows
from .vertices import fits_single


def write(mesh: Trimesh, file: BinaryIO) -> None:
    points, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    facets = (_facets(points[faces[part]]) for part in parts(faces))
    if fits_single(points):
        file.write(bytes(80) + len(faces).to_bytes(4, "little"))
        for rows in facets:
            file.write(np.pad(rows.astype("<f4").view(np.uint8), [(0, 0), (0, 2)]).tobytes())
    else:
        file.write(b"solid\n")
        corners = "vertex %r %r %r\n" * 3
        write_rows(file, f"facet normal %.6g %.6g %.6g\nouter loop\n{corners}endloop\nendfacet", facets)
        file.write(b"endsolid\n")


def _facets(triangles: np.ndarray) -> np.ndarray:
    """(F, 12) the normal and the corners of each of (F, 3, 3) triangles."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-300)
    return np.hstack([normals, triangles.reshape(-1, 9)])
