"""OBJ, OFF, STL and GLB. Trimesh is given the file's bytes alone, so it cannot follow a link to anything else."""

import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.obj import load_obj

from ...errors import InputError
from ..contents import Contents, as_cloud


def read(path: Path) -> Contents:
    readers = {".obj": _read_obj, ".off": _read_off, ".stl": _read_stl, ".glb": _read_glb}
    return readers[path.suffix.lower()](path.read_bytes())


def _read_obj(data: bytes) -> Contents:
    loaded = load_obj(_utf8(_with_absolute_indices(data)), skip_materials=True, maintain_order=True)
    if "vertices" in loaded:  # no faces; its normals belong to its vertices only if there is one for each
        points, normals = loaded["vertices"], loaded.get("vertex_normals", np.empty(0))
        return Contents(
            as_cloud(points, normals if normals.shape == points.shape else None, loaded.get("vertex_colors"))
        )
    if not (groups := list(loaded["geometry"].values())):
        return Contents.merge([])
    whole = max(groups, key=lambda group: len(group["vertices"]))  # all of them index the file's one list of vertices
    faces = np.concatenate([trimesh.geometry.triangulate_quads(group["faces"]).reshape(-1, 3) for group in groups])
    return Contents(as_cloud(whole["vertices"], colours=whole.get("vertex_colors")), faces)


def _with_absolute_indices(data: bytes) -> bytes:
    """A negative index counts back from its own line. Trimesh would count from the end of the file."""
    if not re.search(rb"\nf[^\n#]*\s-\d", data):
        return data
    lines, vertices = data.removeprefix(b"\xef\xbb\xbf").splitlines(), 0
    for number, words in enumerate(line.partition(b"#")[0].split() for line in lines):
        vertices += words[:1] == [b"v"]
        if words[:1] == [b"f"]:
            indices = (int(word.partition(b"/")[0]) for word in words[1:])
            lines[number] = b"f" + b"".join(b" %d" % (i if i > 0 else vertices + 1 + i) for i in indices)
    return b"\n".join(lines)


def _read_off(data: bytes) -> Contents:
    data = re.sub(rb"#.*", b"", data)
    if not (header := re.search(rb"OFF\s*(\d+)\s+(\d+).*", data)):
        raise InputError("it has no OFF header")
    vertices, faces = map(int, header.groups())
    if len(re.findall(rb"\S.*", data[header.end() :])) < vertices + faces:  # trimesh would make do with fewer faces
        raise InputError(f"truncated or corrupt: the header promises {vertices:,} vertices and {faces:,} faces")
    return _load(_utf8(data), "off")


def _read_stl(data: bytes) -> Contents:
    binary = len(data) == 84 + 50 * int.from_bytes(data[80:84], "little")
    if not binary and b"endsolid" not in data.rstrip().rpartition(b"\n")[2].lower():
        raise InputError("truncated, or not an STL file")
    soup = _load(BytesIO(data) if binary else _utf8(data), "stl")
    points, merged = np.unique(soup.vertices.points, axis=0, return_inverse=True)  # STL repeats them for each face
    return Contents(as_cloud(points), merged.reshape(-1)[soup.faces])


def _read_glb(data: bytes) -> Contents:
    if not data.startswith(b"glTF") or len(data) < int.from_bytes(data[8:12], "little"):
        raise InputError("truncated, or not a GLB file")
    if re.search(rb'"KHR_draco_mesh_compression"|_meshopt_compression"', data):
        raise InputError("its meshes are compressed: export it again without Draco or meshopt")
    contents = _load(BytesIO(data), "glb")
    return replace(contents, vertices=replace(contents.vertices, up="y"))


def _load(file: BytesIO, file_type: str) -> Contents:
    return trimesh_contents(trimesh.load_scene(file, file_type, process=False, skip_materials=True))


def trimesh_contents(part: Any) -> Contents:
    """A mesh or a cloud; or all those of a scene, each where the scene puts it."""
    if isinstance(part, trimesh.Scene):
        return Contents.merge([trimesh_contents(one) for one in part.dump() if hasattr(one, "vertices")])
    coloured = getattr(part.visual, "kind", None) == "vertex" and len(part.visual.vertex_colors) == len(part.vertices)
    vertices = as_cloud(part.vertices, colours=part.visual.vertex_colors[:, :3] if coloured else None)
    return Contents(vertices, np.array(getattr(part, "faces", []), np.int64).reshape(-1, 3))


def _utf8(data: bytes) -> BytesIO:
    """Names and comments come in any encoding, and the geometry is ASCII."""
    return BytesIO(data.decode("utf-8-sig", errors="replace").encode())
