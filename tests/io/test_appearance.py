"""Colours, materials and textures in the files that we write."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from sparse_convonet.errors import InputError
from sparse_convonet.io import read_mesh, write_mesh
from sparse_convonet.io.appearance import Texture
from sparse_convonet.io.write import texture_paths

ROOT = Path(__file__).parents[2]
FAR = np.array([665171.0, 5648340.0, 233.0])
QUARTERS = np.uint8([[[250, 0, 0], [0, 250, 0]], [[0, 0, 250], [128, 128, 128]]])
VALIDATE = """
const {validateBytes} = require("gltf-validator"), {readFileSync} = require("fs");
Promise.all(process.argv.slice(1).map(path => validateBytes(new Uint8Array(readFileSync(path)))))
    .then(reports => console.log(JSON.stringify(reports.map(report => report.issues.messages))));
"""


def ball(centre=0, coloured=True):
    mesh = trimesh.creation.icosphere(3)
    colours = np.arange(3 * len(mesh.vertices)).reshape(-1, 3).astype(np.uint8) if coloured else None
    return trimesh.Trimesh(mesh.vertices + centre, mesh.faces, vertex_colors=colours, process=False)


def tetrahedron(centre=0):
    """Every edge is a seam, and each face lies in a quarter of the picture."""
    corners = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])[[0, 1, 2, 0, 3, 1, 0, 2, 3, 1, 3, 2]]
    uv = np.array([[0.2, 0.7], [0.7, 0.7], [0.2, 0.2], [0.7, 0.2]])[:, None] + [[0, 0], [0.1, 0], [0, 0.1]]
    image = Image.fromarray(QUARTERS.repeat(32, axis=0).repeat(32, axis=1))
    visual = trimesh.visual.TextureVisuals(uv.reshape(-1, 2), image=image)
    return trimesh.Trimesh(corners + centre, np.arange(12).reshape(4, 3), visual=visual, process=False)


def stored(path, name, kind):
    """A GLB's tree, and the values of its first primitive's attribute."""
    data = path.read_bytes()
    tree = json.loads(data[20 : (end := 20 + int.from_bytes(data[12:16], "little"))])
    accessor = tree["accessors"][tree["meshes"][0]["primitives"][0]["attributes"][name]]
    start = end + 8 + tree["bufferViews"][accessor["bufferView"]]["byteOffset"]
    return tree, np.ndarray((accessor["count"], int(accessor["type"][3])), kind, data, start)


def test_every_kind_of_glb_passes_the_khronos_validator(tmp_path):
    if not (ROOT / "node_modules/gltf-validator").is_dir():
        stop = pytest.fail if os.environ.get("REQUIRE_VALIDATOR") else pytest.skip
        stop("needs Node.js 26, and `npm install` in the repository")
    confident, flawed, large = ball(), ball(), ball(coloured=False)
    confident.vertex_attributes["confidence"] = np.linspace(0, 1, len(confident.vertices))
    flawed.vertices[np.unique(flawed.faces[(flawed.faces == 0).any(axis=1)])] = 1  # no normal at vertex 0
    large.vertices, large.faces = np.random.default_rng(0).random((65_538, 3)), np.arange(65_538).reshape(-1, 3)
    apart = trimesh.util.concatenate([ball(FAR)] * 30 + [ball()])
    meshes = [ball(coloured=False), ball(), ball(FAR), apart, confident, flawed, large, tetrahedron(), tetrahedron(FAR)]
    paths = [tmp_path / f"{number}.glb" for number in range(len(meshes))]
    for mesh, path in zip(meshes, paths, strict=True):
        write_mesh(mesh, path, up="z")
    reports = subprocess.run(["node", "-e", VALIDATE, *paths], cwd=ROOT, capture_output=True, check=True).stdout
    assert json.loads(reports) == [[]] * len(paths)


def test_glb_colours_are_linear_and_every_level_survives(tmp_path):
    write_mesh(mesh := ball(), tmp_path / "a.glb", up="y")
    tree, colours = stored(tmp_path / "a.glb", "COLOR_0", "<u2")
    np.testing.assert_allclose(colours[:, :3].ravel()[[1, 128, 188]] / 65535, [0.0003035, 0.2159, 0.5029], 0.01)
    np.testing.assert_array_equal(read_mesh(tmp_path / "a.glb").visual.vertex_colors, mesh.visual.vertex_colors)
    assert tree["materials"][0]["pbrMetallicRoughness"]["metallicFactor"] == 0


@pytest.mark.parametrize("mesh", [ball(), tetrahedron()], ids=["coloured", "textured"])
def test_glb_normals_turn_with_the_mesh_and_ignore_seams(tmp_path, mesh):
    write_mesh(mesh, tmp_path / "a.glb", up="x")
    points, normals = (stored(tmp_path / "a.glb", name, "<f4")[1] for name in ("POSITION", "NORMAL"))
    np.testing.assert_allclose(normals, trimesh.unitize(points), atol=0.02)


def test_glb_refuses_nan(tmp_path):
    (mesh := ball()).vertex_attributes["confidence"] = np.full(642, np.nan)
    with pytest.raises(InputError, match="NaN"):
        write_mesh(mesh, tmp_path / "a.glb", up="y")


@pytest.mark.parametrize("name", ["a.glb", "my #1.obj", "a.ply"])
def test_trimesh_finds_each_face_in_its_colour(tmp_path, name):
    write_mesh(tetrahedron(FAR), tmp_path / name, up="y")
    mesh = trimesh.load_mesh(tmp_path / name, process=False)
    colours = (mesh.visual if name == "a.ply" else mesh.visual.to_color()).vertex_colors[mesh.faces, :3]
    np.testing.assert_allclose(colours, QUARTERS.reshape(4, 1, 3).repeat(3, axis=1), atol=3)
    np.testing.assert_allclose(mesh.triangles, tetrahedron(FAR).triangles, 0, 1e-6)


def test_a_textured_obj_is_still_closed_and_its_files_come_together(tmp_path, monkeypatch):
    write_mesh(tetrahedron(), tmp_path / "a.obj")
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert before.keys() == {"a.obj", "a.mtl", "a.texture.jpg"} and read_mesh(tmp_path / "a.obj").is_watertight

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Texture, "write_jpeg", full_disk)
    for name in ("a.obj", "b.obj"):
        with pytest.raises(InputError, match="No space"):
            write_mesh(tetrahedron(5), tmp_path / name)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_meshes_whose_names_differ_by_a_space_keep_their_own_textures():
    names = [path.name for mesh in ("my room.obj", "my_room.obj") for path in texture_paths(Path(mesh)).values()]
    assert len(set(names)) == 4 and " " not in "".join(names)
