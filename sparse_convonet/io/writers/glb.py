"""Binary glTF. Trimesh's writer would round linear colours to bytes, which bands the darks, and coarsen the JPEG."""

import json
import struct
from collections import defaultdict
from io import BytesIO
from typing import BinaryIO

import numpy as np
from trimesh import Trimesh
from trimesh.grouping import group_rows

from ...budget import reserve
from ...errors import InputError
from ..appearance import texture_of, to_linear, vertex_colours
from ..formats.glb import TYPES, WIDTHS, Json
from ..normals import vertex_normals
from .vertices import attributes, bulk_sides, fits_single, welded

TILE = 8  # in sizes of the mesh: how much of it one node holds
FACE_BYTES = 200
CLAY = [0.6, 0.57, 0.52, 1]  # the linear colour of a mesh that has none
LINEAR = np.rint(65535 * to_linear(np.arange(256) / 255)).astype("<u2")  # bytes would merge the dark levels
CODES, KINDS = {np.dtype(kind): code for code, kind in TYPES.items()}, {width: kind for kind, width in WIDTHS.items()}
VERTICES, INDICES = 34962, 34963  # what a buffer view is for
SAMPLER = {"magFilter": 9729, "minFilter": 9987}  # linear, and linear between mipmaps


def write(mesh: Trimesh, file: BinaryIO, turn: np.ndarray) -> None:
    """Vertices are float32, but a node's translation is text. Parts that lie far apart get a node each."""
    reserve(FACE_BYTES * len(mesh.faces), "GLB")
    points, all_faces, asset = np.asarray(mesh.vertices) @ turn.T, np.asarray(mesh.faces), AssetWriter()
    columns = {f"_{name.upper()}": values for name, values in attributes(mesh).items()}
    if not all(np.isfinite(values).all() for values in (points, *columns.values())):
        raise InputError("GLB cannot hold NaN or infinite values; use .ply")
    columns |= _dress(asset, mesh, points)
    sides = bulk_sides(points)
    size = sides.max() or 1
    tiles = np.rint((points[all_faces[:, 0]] - np.median(points, axis=0)) / (TILE * size))  # (F, 3)
    for faces in map(all_faces.__getitem__, group_rows(tiles) if tiles.any() else [slice(None)]):
        used, faces = np.unique(faces, return_inverse=True)
        origin = np.zeros(3) if fits_single(points[used], sides) else np.median(points[used], axis=0)
        if not fits_single(points[used] - origin, np.full(3, size)):
            raise InputError("some faces are too long for GLB's single precision; use .ply")
        own = {name: values[used] for name, values in columns.items()}
        asset.add_mesh({"POSITION": (points[used] - origin).astype("<f4"), **own}, faces, origin)
    asset.write(file)


def _dress(asset: "AssetWriter", mesh: Trimesh, points: np.ndarray) -> dict[str, np.ndarray]:
    """Add the mesh's matt material, and return the attributes of the vertices that go with it."""
    look: Json = {"metallicFactor": 0, "roughnessFactor": 1}
    asset.add("materials", {"pbrMetallicRoughness": look})
    if texture := texture_of(mesh):
        texture.write_jpeg(jpeg := BytesIO())
        image = asset.add("images", {"bufferView": asset.add_view(jpeg.getbuffer()), "mimeType": "image/jpeg"})
        sampled = {"source": image, "sampler": asset.add("samplers", SAMPLER)}
        look["baseColorTexture"] = {"index": asset.add("textures", sampled)}
        places, rows = welded(points)
        uv = (texture.uv * [1, -1] + [0, 1]).astype("<f4")  # glTF's v runs downwards
        return {"NORMAL": _normals(places, rows[mesh.faces])[rows], "TEXCOORD_0": uv}
    columns = {"NORMAL": _normals(points, np.asarray(mesh.faces))}
    if (colours := vertex_colours(mesh)) is None:
        look["baseColorFactor"] = CLAY
    else:
        columns["COLOR_0"] = np.hstack([LINEAR[colours[:, :3]], colours[:, 3:] * np.uint16(257)])
    return columns


def _normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Every one must have a length, even where the faces have no area."""
    normals = vertex_normals(points, faces)
    normals[~normals.any(axis=1), 1] = 1
    return normals


class AssetWriter:
    """A glTF tree, and the pieces of its one buffer."""

    def __init__(self) -> None:
        self.lists: dict[str, list[Json]] = defaultdict(list)
        self.pieces: list[memoryview | bytes] = []
        self.length = 0

    def add(self, kind: str, item: Json) -> int:
        self.lists[kind].append(item)
        return len(self.lists[kind]) - 1

    def add_view(self, data: memoryview, **more: int) -> int:
        view = {"buffer": 0, "byteOffset": self.length, "byteLength": data.nbytes, **more}
        self.pieces += [data, padding := bytes(-data.nbytes % 4)]
        self.length += data.nbytes + len(padding)
        return self.add("bufferViews", view)

    def add_accessor(self, values: np.ndarray, target: int) -> int:
        rows = np.ascontiguousarray(values).reshape(len(values), -1)
        accessor: Json = {"componentType": CODES[rows.dtype], "count": len(rows), "type": KINDS[rows.shape[1]]}
        if rows.dtype.kind == "f":
            accessor |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        elif target == VERTICES:
            accessor["normalized"] = True
        return self.add("accessors", {"bufferView": self.add_view(rows.data, target=target), **accessor})

    def add_mesh(self, columns: dict[str, np.ndarray], faces: np.ndarray, origin: np.ndarray) -> None:
        corners = faces.ravel().astype("<u2" if faces.max() < 65535 else "<u4")  # the last value is reserved
        primitive = {
            "attributes": {name: self.add_accessor(values, VERTICES) for name, values in columns.items()},
            "indices": self.add_accessor(corners, INDICES),
            "material": 0,
        }
        self.add("nodes", {"mesh": self.add("meshes", {"primitives": [primitive]}), "translation": origin.tolist()})

    def write(self, file: BinaryIO) -> None:
        tree = {
            "asset": {"version": "2.0", "generator": "sparse-convonet"},
            "scene": 0,
            "scenes": [{"nodes": [*range(len(self.lists["nodes"]))]}],
            "buffers": [{"byteLength": self.length}],
        }
        text = json.dumps(tree | self.lists).encode()
        text += b" " * (-len(text) % 4)
        if (total := 28 + len(text) + self.length) >= 1 << 32:
            raise InputError("a GLB holds no more than 4 GB; use .ply, or fewer faces")
        file.write(struct.pack("<4sIII4s", b"glTF", 2, total, len(text), b"JSON") + text)
        file.writelines([struct.pack("<I4s", self.length, b"BIN"), *self.pieces])
