"""Binvox files, and which way is up."""

import itertools

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.spatial.transform import Rotation

from sparse_convonet import InputError, read_cloud, write_mesh
from sparse_convonet.io import describe, find_up, read_voxels, upright

AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1), "-x": (-1, 0, 0), "-y": (0, -1, 0), "-z": (0, 0, -1)}


def binvox(filled):
    x, y, z = filled.shape
    values = [filled[i, j, k] for i in range(x) for k in range(z) for j in range(y)]
    runs = [byte for value, run in itertools.groupby(values) for byte in (int(value), len(list(run)))]
    return f"#binvox 1\ndim {x} {y} {z}\ntranslate 1 2 3\nscale {max(x, y, z) / 2}\ndata\n".encode() + bytes(runs)


@given(filled=arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=6)).filter(np.any))
def test_a_grid_keeps_its_axes_and_gives_its_boundary(tmp_path_factory, filled):
    path = tmp_path_factory.getbasetemp() / "a.binvox"
    path.write_bytes(binvox(filled))
    np.testing.assert_array_equal(read_voxels(path).filled, filled)
    assert (describe(path)["points"], describe(path)["voxels"]) == (filled.sum(), list(filled.shape))
    cloud, padded = read_cloud(path), np.pad(filled, 1)
    ahead, behind = (np.floor(2 * (cloud.points - (1, 2, 3)) + way * cloud.normals + 1) for way in (0.5, -0.5))
    assert padded[*behind.astype(int).T].all() and not padded[*ahead.astype(int).T].any()
    assert len(cloud) == sum(np.diff(padded, axis=axis).sum() for axis in range(3))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data.replace(b"2 2 2", b"9000000 9000000 9000000"), "promises"),
        (lambda data: data.replace(b"scale 1", b"scale -1"), "scale"),
        (lambda data: data[:-2] + b"\0\x08", "no points"),
    ],
)
def test_bad_grids(tmp_path, change, cause):
    (tmp_path / "a.binvox").write_bytes(change(binvox(np.ones((2, 2, 2), bool))))
    with pytest.raises(InputError, match=cause):
        read_cloud(tmp_path / "a.binvox")


def test_a_public_grid_is_a_chair_that_stands_on_y(shared):
    filled = read_voxels(shared / "data/formats/chair_model.binvox").filled
    assert filled.shape == (32, 32, 32) and filled.sum() == 1932 and filled.any(axis=(0, 2)).all()


@pytest.mark.parametrize(("up", "to"), list(itertools.product(AXES, "yz")))
def test_upright_is_a_rotation_to_the_axis(up, to):
    turn = upright(up, to)
    assert (turn @ AXES[up] == AXES[to]).all() and (turn @ turn.T == np.eye(3)).all() and np.linalg.det(turn) > 0


@given(up=st.sampled_from(["z", "y", "-y"]), angle=st.floats(0, 7), scale=st.sampled_from([1, 1000]))
def test_a_room_shows_its_up_axis_in_any_units_and_among_strays(room, up, angle, scale):
    points = Rotation.from_euler("z", angle).apply(room.points[::10]) @ upright(up) * scale + 5e6
    assert find_up(np.vstack([points, [[np.nan, 0, 0], [0, 0, 0], [1e30, 0, 0]]])) == up


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.ones((500, 3)), trimesh.creation.icosphere(4).vertices])
def test_without_evidence_up_is_z(points):
    assert find_up(points) == "z"


@pytest.mark.parametrize(
    ("name", "up"), [("pcl_room_scan1.pcd", "z"), ("quest_meeting_room.ply", "y"), ("open3d_fragment.pcd", "-y")]
)
def test_real_scans(shared, name, up):
    assert find_up(read_cloud(shared / "data/scans" / name).points) == up


def test_an_object_is_taken_to_be_z_up(tmp_path):
    write_mesh(trimesh.creation.box((2, 1, 3)), tmp_path / "a.glb")
    assert trimesh.load_mesh(tmp_path / "a.glb").extents == pytest.approx([2, 3, 1])


def test_a_y_up_mesh_stays_upright_in_a_glb(shared, tmp_path):
    mesh = trimesh.load_mesh(shared / "data/scans/quest_living_room.ply")
    write_mesh(mesh, tmp_path / "a.glb")
    assert trimesh.load_mesh(tmp_path / "a.glb").bounds == pytest.approx(mesh.bounds, abs=1e-5)
    assert read_cloud(tmp_path / "a.glb").up == "y"
