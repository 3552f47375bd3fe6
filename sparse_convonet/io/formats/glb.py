"""Binary glTF: the triangles and points of its scene, where its nodes put them. No link to a file is followed."""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...budget import reserve
from ...errors import InputError
from ..appearance import to_srgb
from ..contents import Contents, as_cloud, moved
from ..polygons import fans

TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6  # the other modes draw lines
Json = dict[str, Any]


def read(path: Path) -> Contents:
    reserve(path.stat().st_size, "reading it")
    data = memoryview(path.read_bytes())
    signature, length, text = struct.unpack("<4s4xII", bytes(data[:16]).ljust(16))
    if signature != b"glTF" or len(data) < length:
        raise InputError("truncated, or not a GLB file")
    asset = Asset(json.loads(bytes(data[20 : 20 + text])), data[28 + text :])
    extensions = [*asset.tree.get("extensionsUsed", []), *asset.tree.get("extensionsRequired", [])]
    if any(name.endswith("_compression") for name in extensions):
        raise InputError("its meshes are compressed: export it again without Draco or meshopt")
    contents = Contents.merge(list(asset.parts()))
    return replace(contents, vertices=replace(contents.vertices, up="y"))


@dataclass(frozen=True)
class Asset:
    tree: Json
    buffer: memoryview

    def parts(self) -> Iterator[Contents]:
        scene = (self.tree.get("scenes") or [{}])[self.tree.get("scene", 0)]
        waiting, seen = [(index, np.eye(4)) for index in scene.get("nodes", [])], set()
        for index, parent in waiting:
            if index in seen:
                raise InputError("corrupt: its nodes do not form a tree")
            seen.add(index)
            node = self.tree["nodes"][index]
            matrix = parent @ _transform(node)
            waiting += [(child, matrix) for child in node.get("children", [])]
            for primitive in self.tree["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []:
                if part := self._primitive(primitive):
                    yield from (_placed(part, matrix @ instance) for instance in self._instances(node))

    def _instances(self, node: Json) -> list[np.ndarray]:
        attributes = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
        columns = {name.lower(): self._values(index) for name, index in attributes.items() if name[0] != "_"}
        rows = zip(*columns.values(), strict=True)
        return [_transform(dict(zip(columns, row, strict=True))) for row in rows] or [np.eye(4)]

    def _primitive(self, primitive: Json) -> Contents | None:
        mode, attributes = primitive.get("mode", TRIANGLES), primitive["attributes"]
        if mode not in (POINTS, TRIANGLES, STRIP, FAN) or "POSITION" not in attributes:
            return None
        names = ("POSITION", "NORMAL" if mode == POINTS else None, "COLOR_0")  # a mesh's normals come from its faces
        points, normals, colours = (
            self._values(attributes[key])[:, :3] if key in attributes else None for key in names
        )
        assert points is not None
        if colours is not None and not (colours > 1.5).any():  # else it breaks the specification, and is not linear
            reserve(26 * colours.size, "reading its colours")
            colours = to_srgb(colours)
        cloud = as_cloud(points, normals, colours)
        order = self._values(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(cloud))
        if mode == POINTS:
            return Contents(cloud[order] if "indices" in primitive else cloud)
        if mode == STRIP:
            faces = fans(np.lib.stride_tricks.sliding_window_view(order, 3))
            faces[1::2] = faces[1::2, ::-1]
            return Contents(cloud, faces)
        return Contents(cloud, fans(order.reshape((1, -1) if mode == FAN else (-1, 3))))

    def _values(self, index: int) -> np.ndarray:
        """An accessor's (N, K) values. Normalized integers stand for -1 or 0 to 1."""
        accessor = self.tree["accessors"][index]
        dtype, shape = np.dtype(TYPES[accessor["componentType"]]), (accessor["count"], WIDTHS[accessor["type"]])
        reserve(shape[0] * shape[1] * (dtype.itemsize + 16 * accessor.get("normalized", False)), "reading it")
        values = self._view(accessor, dtype, shape) if "bufferView" in accessor else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            rows = self._view(sparse["indices"], TYPES[sparse["indices"]["componentType"]], (sparse["count"], 1))
            values = values.copy()
            values[rows[:, 0]] = self._view(sparse["values"], dtype, (len(rows), shape[1]))
        return np.maximum(values / np.iinfo(dtype).max, -1) if accessor.get("normalized") else values

    def _view(self, source: Json, kind: np.dtype | str, shape: tuple[int, int]) -> np.ndarray:
        view, size = self.tree["bufferViews"][source["bufferView"]], np.dtype(kind).itemsize
        if view["buffer"] or "uri" in self.tree["buffers"][0]:
            raise InputError("its geometry lies outside the file: export it again as one GLB")
        data = self.buffer[view.get("byteOffset", 0) :][: view["byteLength"]]
        strides = view.get("byteStride") or size * shape[1], size
        return np.ndarray(shape, kind, data, source.get("byteOffset", 0), strides)


def _transform(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _placed(part: Contents, matrix: np.ndarray) -> Contents:
    mirrored = np.linalg.det(matrix) < 0
    return Contents(moved(part.vertices, matrix), part.faces[:, ::-1] if mirrored else part.faces)
