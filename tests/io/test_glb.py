"""GLB files put together by the glTF 2.0 specification."""

import json
import struct

import numpy as np
import pytest
import trimesh

from sparse_convonet.errors import InputError
from sparse_convonet.io import read_cloud, read_mesh

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], "f4")
CODES = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}


def glb(folder, arrays, primitive, nodes=({"mesh": 0},), accessor=None, **tree):
    """Each array is an accessor, with rows padded to four bytes. `accessor` adds to the first one."""
    data, views, accessors = b"", [], []
    for array in arrays:
        rows = array.reshape(len(array), -1).view("u1")
        rows = np.pad(rows, [(0, 0), (0, -rows.shape[1] % 4 * (array.ndim - 1))])
        stride = {"byteStride": rows.shape[1]} if array.ndim == 2 else {}
        kind = {
            "type": "SCALAR" if array.ndim == 1 else f"VEC{array.shape[1]}",
            "componentType": CODES[array.dtype.name],
        }
        accessors.append({"bufferView": len(views), "count": len(array), **kind})
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": rows.size, **stride})
        data += rows.tobytes() + bytes(-rows.size % 4)
    accessors[0] |= accessor or {}
    tree |= {"accessors": accessors, "bufferViews": views, "buffers": [{"byteLength": len(data)}]}
    tree |= {"meshes": [{"primitives": [primitive]}], "nodes": nodes, "scenes": [{"nodes": [0]}]}
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
    (folder / "a.glb").write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
    return folder / "a.glb"


@pytest.mark.parametrize(("kind", "one"), [("i1", 127), ("u1", 255), ("i2", 32767), ("u2", 65535)])
@pytest.mark.parametrize("normalized", [True, False])
def test_quantized_positions(tmp_path, kind, one, normalized):
    node = {"mesh": 0, "scale": [3 if normalized else 3 / one] * 3, "translation": [1, 2, 3]}
    primitive = {"attributes": {"POSITION": 0}, "mode": 0}
    path = glb(tmp_path, [(SQUARE * one).astype(kind)], primitive, [node], {"normalized": normalized})
    np.testing.assert_allclose(read_cloud(path).points, 3 * SQUARE + (1, 2, 3))


def test_points_keep_their_normals_and_colours(tmp_path):
    normals, colours = np.tile(np.float32([0.6, 0, 0.8]), (4, 1)), np.tile(np.float32([0.0331, 0.1329, 1, 1]), (4, 1))
    nodes = [{"rotation": [0, 0, 0.5**0.5, 0.5**0.5], "children": [1]}, {"mesh": 0, "scale": [3, 1, 4]}]
    primitive = {"attributes": {"POSITION": 0, "NORMAL": 1, "COLOR_0": 2}, "mode": 0}
    cloud = read_cloud(glb(tmp_path, [SQUARE, normals, colours], primitive, nodes))
    np.testing.assert_allclose(cloud.points[2], [-1, 3, 0], atol=1e-9)
    np.testing.assert_allclose(cloud.normals, [[0, 0.5**0.5, 0.5**0.5]] * 4, atol=1e-6)
    assert cloud.colours.tolist() == [[51, 102, 255]] * 4 and cloud.up == "y"


@pytest.mark.parametrize(("mode", "order"), [(4, [0, 1, 2, 0, 2, 3]), (5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
@pytest.mark.parametrize("mirror", [1, -1])
def test_triangles_strips_and_fans_face_the_same_way(tmp_path, mode, order, mirror):
    primitive = {"attributes": {"POSITION": 0}, "indices": 1, "mode": mode}
    mesh = read_mesh(glb(tmp_path, [SQUARE, np.uint16(order)], primitive, [{"mesh": 0, "scale": [mirror, 1, 1]}]))
    assert mesh.area == pytest.approx(1) and mesh.face_normals.tolist() == [[0, 0, 1]] * 2


def test_sparse_accessors_and_instances(tmp_path):
    sparse = {"count": 1, "indices": {"bufferView": 1, "componentType": 5121}, "values": {"bufferView": 2}}
    node = {"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 3}}}}
    arrays = [SQUARE, np.uint8([3]), np.float32([[7, 8, 9]]), np.float32([[0, 0, 0], [0, 0, 5]])]
    path = glb(tmp_path, arrays, {"attributes": {"POSITION": 0}, "mode": 0}, [node], {"sparse": sparse})
    assert read_cloud(path).points[2::].tolist()[1::4] == [[7, 8, 9], [7, 8, 14]]


def test_a_scene_is_where_trimesh_puts_it(tmp_path):
    scene, rng = trimesh.Scene(), np.random.default_rng(0)
    for name, parent in [("a", None), ("b", "a"), ("c", "b")]:
        pose = trimesh.transformations.random_rotation_matrix(rng.random(3))
        pose[:3, 3] = rng.normal(size=3)
        scene.add_geometry(trimesh.creation.box(rng.random(3)), name, parent_node_name=parent, transform=pose)
    scene.export(tmp_path / "a.glb")
    ours, theirs = read_mesh(tmp_path / "a.glb"), scene.to_mesh()
    np.testing.assert_allclose(np.sort(ours.triangles, axis=0), np.sort(theirs.triangles, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "compressed"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "tree"),
        ({"accessor": {"count": 5}}, "not a readable GLB"),
    ],
)
def test_what_cannot_be_read(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        read_cloud(glb(tmp_path, [SQUARE], {"attributes": {"POSITION": 0}, "mode": 0}, **change))
