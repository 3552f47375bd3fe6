"""Meshes to files, without losing the precision of georeferenced coordinates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from ..atomic import atomic_path
from ..budget import reserve
from ..errors import InputError
from ..geometry import UpLike, upright
from .paths import check_writable
from .up import up_of

if TYPE_CHECKING:
    from trimesh import Trimesh

MESH_SUFFIXES = (".ply", ".obj", ".glb", ".stl", ".off")
ATTRIBUTE_SUFFIXES = (".ply", ".glb")  # the formats that hold values for each vertex
TILE = 8  # in sizes of the mesh: how much of it one node of a GLB holds
PART = 1 << 13
POINT = "%.13g %.13g %.13g"
GLB_FACE_BYTES = 200
PLY_TYPES = {"<f4": "float", "<f8": "double", "|u1": "uchar"}


def check_mesh_path(path: str | Path) -> None:
    """Raise InputError if no mesh can be written to `path`. Creates nothing."""
    path = Path(path)
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path}: unknown extension; meshes are written as {' '.join(MESH_SUFFIXES)}")
    check_writable(path)


def write_mesh(mesh: Trimesh, path: str | Path, *, up: UpLike | None = None) -> None:
    """Write `mesh` atomically in the format that the extension names. A GLB is turned so that `up` becomes y."""
    path = Path(path)
    check_mesh_path(path)
    if not len(mesh.faces):
        raise InputError(f"{path}: the mesh is empty")
    try:
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            match path.suffix.lower():
                case ".ply":
                    _write_ply(mesh, file)
                case ".off":
                    _write_off(mesh, file)
                case ".glb":
                    _write_glb(mesh, file, up_of(mesh, up))
                case ".obj":
                    _write_obj(mesh, file)
                case ".stl":
                    _write_stl(mesh, file)
    except (InputError, OSError) as error:
        raise InputError(f"{path}: cannot write it ({getattr(error, 'strerror', None) or error})") from error


def _fits_single(vertices: np.ndarray, sides: np.ndarray | None = None) -> bool:
    """Whether float32 moves no vertex by more than a millionth of the mesh's size.

    A side that is far shorter than another may be in other units, such as degrees, and is held to its own length.
    """
    sides = _sides(vertices) if sides is None else sides
    most = np.minimum(1e-6 * sides.max(), np.where(sides > 0, 1e-4 * sides, np.inf))
    return all((abs(vertices[part].astype(np.float32) - vertices[part]) <= most).all() for part in _parts(vertices))


def _parts(rows: np.ndarray) -> Iterator[slice]:
    """A few rows at a time, so that a large mesh is never copied whole."""
    return (slice(start, start + PART) for start in range(0, len(rows), PART))


def _sides(vertices: np.ndarray) -> np.ndarray:
    """(3,) of the box around the mesh's bulk."""
    low, high = np.percentile(vertices[:: len(vertices) // 10_000 + 1], [5, 95], axis=0, method="nearest")
    return high - low


def vertex_colours(mesh: Trimesh) -> np.ndarray | None:
    """(V, 4) uint8 RGBA, if the mesh has vertex colours of its own."""
    return getattr(mesh.visual, "vertex_colors", None) if getattr(mesh.visual, "kind", None) == "vertex" else None


def _attributes(mesh: Trimesh) -> dict[str, np.ndarray]:
    """The (V,) float attributes of the vertices, such as their confidence."""
    return {
        "_".join(name.split()): np.asarray(values, "<f4")
        for name, values in mesh.vertex_attributes.items()
        if np.shape(values) == (len(mesh.vertices),) and np.asarray(values).dtype.kind == "f"
    }


def _write_ply(mesh: Trimesh, file: BinaryIO) -> None:
    """Array dumps: trimesh's writer has no doubles, and plyfile's writes faces one by one."""
    points, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    columns = dict(zip("xyz", points.T, strict=True))
    if (colours := vertex_colours(mesh)) is not None:
        columns |= zip(("red", "green", "blue"), colours.T[:3], strict=True)
    for name, values in _attributes(mesh).items():
        columns.setdefault(name, values)
    types = {name: values.dtype.str for name, values in columns.items()}
    types |= dict.fromkeys("xyz", "<f4" if _fits_single(points) else "<f8")
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(points)}",
        *(f"property {PLY_TYPES[kind]} {name}" for name, kind in types.items()),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    file.write("\n".join(header).encode())
    for part in _parts(points):
        file.write(np.rec.fromarrays([values[part] for values in columns.values()], list(types.items())).tobytes())
    for part in _parts(faces):
        file.write(np.rec.fromarrays([np.full(len(faces[part]), 3), *faces[part].T], "u1,<i4,<i4,<i4").tobytes())


def _write_off(mesh: Trimesh, file: BinaryIO) -> None:
    colours = vertex_colours(mesh)
    file.write(f"{'OFF' if colours is None else 'COFF'}\n{len(mesh.vertices)} {len(mesh.faces)} 0\n".encode())
    _write_rows(file, POINT if colours is None else f"{POINT} %d %d %d %d", _vertex_rows(mesh.vertices, colours))
    _write_rows(file, "3 %d %d %d", (mesh.faces[part] for part in _parts(mesh.faces)))


def _write_obj(mesh: Trimesh, file: BinaryIO) -> None:
    if (colours := vertex_colours(mesh)) is None:
        _write_rows(file, f"v {POINT}", _vertex_rows(mesh.vertices, None))
    else:
        rows = (part / [1, 1, 1, 255, 255, 255] for part in _vertex_rows(mesh.vertices, colours[:, :3]))
        _write_rows(file, f"v {POINT} %.6f %.6f %.6f", rows)
    _write_rows(file, "f %d %d %d", (mesh.faces[part] + 1 for part in _parts(mesh.faces)))


def _write_stl(mesh: Trimesh, file: BinaryIO) -> None:
    """Binary STL has only single precision."""
    points, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    facets = (_facets(points[faces[part]]) for part in _parts(faces))
    if _fits_single(points):
        file.write(bytes(80) + len(faces).to_bytes(4, "little"))
        for rows in facets:
            file.write(np.pad(rows.astype("<f4").view(np.uint8), [(0, 0), (0, 2)]).tobytes())
    else:
        file.write(b"solid\n")
        corners = "vertex %r %r %r\n" * 3
        _write_rows(file, f"facet normal %.6g %.6g %.6g\nouter loop\n{corners}endloop\nendfacet", facets)
        file.write(b"endsolid\n")


def _facets(triangles: np.ndarray) -> np.ndarray:
    """(F, 12) the normal and the corners of each of (F, 3, 3) triangles."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-300)
    return np.hstack([normals, triangles.reshape(-1, 9)])


def _vertex_rows(points: np.ndarray, colours: np.ndarray | None) -> Iterator[np.ndarray]:
    return (points[part] if colours is None else np.hstack([points[part], colours[part]]) for part in _parts(points))


def _write_rows(file: BinaryIO, line: str, parts: Iterable[np.ndarray]) -> None:
    for rows in parts:
        file.write((f"{line}\n" * len(rows) % tuple(rows.ravel().tolist())).encode())


def _write_glb(mesh: Trimesh, file: BinaryIO, up: np.ndarray) -> None:
    """GLB's vertices are float32, but a node's translation is text. Parts that lie far apart get a node each."""
    import trimesh

    reserve(GLB_FACE_BYTES * len(mesh.faces), "GLB")
    points, colours = np.asarray(mesh.vertices) @ upright(up, "y").T, vertex_colours(mesh)
    sides, scene = _sides(points), trimesh.Scene()
    size = sides.max() or 1
    tiles = np.rint((points[mesh.faces[:, 0]] - np.median(points, axis=0)) / (TILE * size))  # (F, 3)
    for faces in map(mesh.faces.__getitem__, trimesh.grouping.group_rows(tiles) if tiles.any() else [slice(None)]):
        used, faces = np.unique(faces, return_inverse=True)
        origin = np.zeros(3) if _fits_single(points[used], sides) else np.median(points[used], axis=0)
        if not _fits_single(points[used] - origin, np.full(3, size)):
            raise InputError("some faces are too long for GLB's single precision; use .ply")
        part = trimesh.Trimesh(points[used] - origin, faces.reshape(-1, 3), process=False)
        part.vertex_attributes |= {f"_{name.upper()}": values[used] for name, values in _attributes(mesh).items()}
        if colours is not None:
            part.visual = trimesh.visual.ColorVisuals(part, vertex_colors=colours[used])
        scene.add_geometry(part, transform=trimesh.transformations.translation_matrix(origin))
    scene.export(file, "glb")
