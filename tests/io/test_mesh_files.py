"""Meshes as input and as output."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement

from sparse_convonet.errors import InputError
from sparse_convonet.io import MESH_SUFFIXES, check_mesh_path, describe, read_cloud, read_mesh, write_mesh

FAR = np.array([665171.0, 5648340.0, 233.0])


def ball(centre=(0, 0, 0)):
    mesh = trimesh.creation.icosphere(1)
    colours = np.rint(127 + 100 * mesh.vertices).astype(np.uint8)
    return trimesh.Trimesh(mesh.vertices * [1, 2, 3] + centre, mesh.faces, vertex_colors=colours, process=False)


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
@pytest.mark.parametrize("centre", [np.zeros(3), FAR], ids=["near", "far"])
def test_written_meshes_keep_their_precision(tmp_path, suffix, centre):
    path = tmp_path / "new" / f"ball{suffix}"
    write_mesh(ball(centre), path, up="y")
    np.testing.assert_allclose(trimesh.load_mesh(path, process=False).triangles, ball(centre).triangles, 0, 1e-6)
    assert list(path.parent.iterdir()) == [path]
    assert (describe(path)["points"], describe(path)["faces"]) == (42, 80)
    np.testing.assert_allclose(describe(path)["bbox_max"], ball(centre).bounds[1], 0, 1e-6)


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".glb", ".off"])
def test_colours_survive(tmp_path, suffix):
    write_mesh(ball(), tmp_path / f"ball{suffix}")
    colours = read_cloud(tmp_path / f"ball{suffix}", samples=0).colours
    np.testing.assert_array_equal(colours, ball().visual.vertex_colors[:, :3])


def test_off_has_colours(tmp_path):
    write_mesh(ball(), tmp_path / "ball.off")
    rows = np.loadtxt(tmp_path / "ball.off", skiprows=2, max_rows=42)
    np.testing.assert_array_equal(rows[:, 3:], ball().visual.vertex_colors)


def test_ply_has_attributes_and_is_single_precision_near_the_origin(tmp_path):
    mesh = trimesh.creation.box()
    mesh.vertex_attributes |= {"confidence": np.arange(8) / 8, "uv": np.zeros((8, 2))}
    write_mesh(mesh, tmp_path / "box.ply")
    vertices = PlyData.read(tmp_path / "box.ply")["vertex"].data
    assert vertices.dtype == [(name, "<f4") for name in ("x", "y", "z", "confidence")]
    np.testing.assert_array_equal(vertices["confidence"], np.arange(8) / 8)


def test_glb_stands_upright_and_is_not_mirrored(tmp_path):
    write_mesh(ball([10, 20, 30]), tmp_path / "ball.glb")
    loaded = trimesh.load_mesh(tmp_path / "ball.glb")
    np.testing.assert_allclose(loaded.bounds, [[9, 27, -22], [11, 33, -18]], atol=1e-5)
    assert loaded.volume > 0


def test_glb_holds_far_parts_and_refuses_what_it_would_round(tmp_path):
    apart = trimesh.util.concatenate([ball(FAR)] * 30 + [ball()])
    write_mesh(apart, tmp_path / "apart.glb", up="y")
    loaded = trimesh.load_mesh(tmp_path / "apart.glb", process=False)
    np.testing.assert_allclose(np.sort(loaded.triangles, axis=0), np.sort(apart.triangles, axis=0), 0, 1e-6)
    apart.faces[0, 2] = len(apart.vertices) - 42
    with pytest.raises(InputError, match="single precision"):
        write_mesh(apart, tmp_path / "joined.glb")
    assert list(tmp_path.iterdir()) == [tmp_path / "apart.glb"]


def test_bad_destinations(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder.ply").mkdir()
    for name, cause in {"a.fbx": "extension", "file/a.ply": "writable", "folder.ply": "is a folder"}.items():
        with pytest.raises(InputError, match=cause):
            check_mesh_path(tmp_path / name)
    check_mesh_path(tmp_path / "later" / "a.PLY")
    assert not (tmp_path / "later").exists()


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
def test_a_coarse_mesh_is_sampled_evenly_and_repeatably(tmp_path, suffix):
    path, half = tmp_path / f"box{suffix}", np.array([0.5, 1, 2])
    trimesh.creation.box(2 * half).export(path)
    cloud = read_cloud(path, samples=7000)
    np.testing.assert_array_equal(cloud.points, read_cloud(path, samples=7000).points)
    samples = cloud[8:]
    np.testing.assert_allclose((samples.points / half * samples.normals).sum(axis=1), 1)  # on the side that it faces
    np.testing.assert_allclose(abs(samples.normals).sum(axis=0), [4000, 2000, 1000], atol=10)
    np.testing.assert_allclose((samples.points / half).mean(axis=0), 0, atol=0.03)


def test_a_fine_mesh_gives_its_vertices(tmp_path):
    mesh = trimesh.creation.icosphere(3)
    mesh.export(tmp_path / "ball.ply")
    cloud = read_cloud(tmp_path / "ball.ply", samples=300)
    np.testing.assert_allclose(cloud.points, mesh.vertices, atol=1e-6)
    np.testing.assert_allclose(cloud.normals, mesh.vertices, atol=0.02)


@pytest.mark.parametrize("text", [True, False])
def test_ply_polygons_and_nan_vertices(tmp_path, text):
    points = np.array([[np.nan, 0, 0], [0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    faces = np.array([([0, 1, 2],), ([1, 2, 3, 4],)], [("vertex_index", object)])
    elements = {"vertex": np.rec.fromarrays(points.T, names="x,y,z"), "face": faces}
    PlyData([PlyElement.describe(rows, name) for name, rows in elements.items()], text).write(tmp_path / "a.ply")
    assert describe(tmp_path / "a.ply")["faces"] == 2
    np.testing.assert_allclose(read_cloud(tmp_path / "a.ply", samples=3000).points.mean(0), [0.5, 0.5, 0], atol=0.02)


def test_obj_with_materials_and_textures_counts_each_vertex_once(tmp_path):
    vertices = "# caf\xe9\nmtllib absent.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\nvt 0 0\nvt 1 1\n"
    faces = "usemtl a\nf 1/1 2/1 3/1 4/1\nusemtl b\nf 1/2 2/2 5/2\n"
    (tmp_path / "a.obj").write_bytes((vertices + faces).encode("latin-1"))
    assert (describe(tmp_path / "a.obj")["points"], describe(tmp_path / "a.obj")["faces"]) == (5, 3)
    assert abs(read_cloud(tmp_path / "a.obj", samples=100)[5:].points[:, 1:]).min(axis=1).max() == 0


def test_relative_obj_indices_count_back_from_their_own_line(tmp_path):
    parts = (f"o part{z}\nv 0 0 {z}\nv 1 0 {z}\nv 0 1 {z}\nvn 0 0 1\nf -3//-1 -2//-1 -1//-1\n" for z in (0, 5))
    (tmp_path / "a.obj").write_text("".join(parts))
    assert sorted(read_mesh(tmp_path / "a.obj").faces.tolist()) == [[0, 1, 2], [3, 4, 5]]


@given(
    space=st.sampled_from([" ", "\t", "  \t"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", " # note\n  "]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    kind=st.sampled_from(["obj", "off", "stl_ascii"]),
)
def test_text_meshes_as_editors_save_them(tmp_path_factory, space, newline, encoding, kind):
    text = ball().export(file_type=kind).replace(" ", space)
    text = text.replace("\n", newline if kind != "stl_ascii" else newline.replace("# note", ""))
    (path := tmp_path_factory.getbasetemp() / f"a.{kind[:3]}").write_bytes(text.encode(encoding))
    np.testing.assert_allclose(read_mesh(path).triangles, ball().triangles, atol=1e-7)


def test_obj_with_a_continued_line_and_one_coloured_part(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0 1\nv 0 1 0 1 0.2 0\nf 1 2 \\\n 3\n")
    mesh = read_mesh(tmp_path / "a.obj")
    assert mesh.faces.tolist() == [[0, 1, 2]] and mesh.visual.vertex_colors[1:, :3].tolist() == [
        [180] * 3,
        [255, 51, 0],
    ]


@pytest.mark.parametrize(
    ("top", "rest"), [("COFF\n", "1 .2 0 1"), ("CNOFF ", "0 0 1 255 51 0"), ("STCOFF", "255 51 0 9 1 1")]
)
def test_kinds_of_off(tmp_path, top, rest):
    (tmp_path / "a.off").write_text(f"{top}3 1 0\n0 0 0 {rest}\n1 0 0 {rest}\n0 1 0 {rest}\n3 0 1 2 9 9 9\n")
    mesh = read_mesh(tmp_path / "a.off")
    assert mesh.area == 0.5 and mesh.visual.vertex_colors[:, :3].tolist() == [[255, 51, 0]] * 3


@pytest.mark.parametrize("tail", [b"", b"\r\n", bytes(100), b"endsolid ball\n"])
def test_binary_stl_may_call_itself_solid_and_have_a_tail(tmp_path, tail):
    data = b"solid ball".ljust(80) + ball().export(file_type="stl")[80:]
    (tmp_path / "a.stl").write_bytes(data + tail)
    np.testing.assert_allclose(read_mesh(tmp_path / "a.stl").triangles, ball().triangles, atol=1e-6)
    (tmp_path / "a.stl").write_bytes(data + data[84:])
    with pytest.raises(InputError, match="more faces than the 80"):
        read_mesh(tmp_path / "a.stl")
