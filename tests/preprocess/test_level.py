"""Which way is up, and which side is air."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import sparse_convonet as scn
from sparse_convonet.io import up_direction, up_of, up_vector, upright
from sparse_convonet.models import build_model, prepare
from sparse_convonet.reconstruction import encode_scan, mesh_field
from sparse_convonet.tiling import costs
from sparse_convonet.training import Config


def degrees(a, b):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b)), np.dot(a, b)))


@given(
    near=st.sampled_from([(0, 0, 0), (0, -1, 0), (0, 0, -1)]),
    size=st.sampled_from([1e-200, 1e-8, 1.3e-3, 1, 1e200]),
    seed=st.integers(0, 999),
    to=st.sampled_from("yz"),
)
def test_any_direction_is_turned_upright(near, size, seed, to):
    up = near + size * np.random.default_rng(seed).normal(size=3)
    turn = upright(",".join(map(str, up)), to)
    assert turn @ turn.T == pytest.approx(np.eye(3), abs=1e-8) and np.linalg.det(turn) > 0
    assert degrees(turn @ up / abs(up).max(), np.eye(3)["xyz".index(to)]) < 1e-6


@pytest.mark.parametrize("up", ["", "w", "1,2", "0,0,0", "nan,0,1", (1, np.inf, 0), np.eye(3), 3, {}])
def test_what_is_no_direction_is_refused_in_one_line(up):
    with pytest.raises(scn.InputError, match=r"\Aup must be one of x, y, z.*\Z"):
        up_vector(up)


@settings(max_examples=8)
@given(seed=st.integers(0, 2**31), told=st.booleans())
def test_a_room_shows_its_up_in_any_pose(room, seed, told):
    turn = Rotation.random(random_state=seed)
    up = up_direction(turn.apply(room.points[::10]), turn.apply(room.normals[::10]) if told else None)
    assert degrees(up, turn.apply((0, 0, 1))) < 1.2 and np.linalg.norm(up) == pytest.approx(1)


@pytest.mark.parametrize(("tilt", "left"), [(0.5, True), (2, False)])
def test_only_a_room_that_is_all_but_level_is_left_as_it_lies(room, tilt, left):
    turn = Rotation.from_euler("x", tilt, degrees=True)
    up = up_direction(turn.apply(room.points[::10]))
    assert up.tolist() == [0, 0, 1] if left else degrees(up, turn.apply((0, 0, 1))) < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_a_hillside_is_not_levelled(seed):
    x, y = np.random.default_rng(seed).uniform(0, 100, (2, 6000))
    hill = np.column_stack([x, y, 0.15 * x + 2 * np.sin(x / 9) * np.cos(y / 13)])
    assert up_direction(hill).tolist() == [0, 0, 1]


@pytest.mark.parametrize("name", ["five_frames", "kinect_hall", "laser_pump", "laser_room", "phone_chair"])
def test_a_real_room_in_any_pose_stands_on_its_floor(shared, name):
    scan, rng = np.load(shared / f"data/real/{name}.npz"), np.random.default_rng(0)
    points, rough = rng.choice(scan["points"], 20_000, replace=False), scan.get("up", np.array([0, -1, 0]))
    corners = rng.choice(points[points @ rough < np.quantile(points @ rough, 0.3)], (500, 3))
    normals = trimesh.unitize(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    on = abs(points @ normals.T - (normals * corners[:, 0]).sum(1)) < scan["tolerance"]
    under = (points @ normals.T - (normals * corners[:, 0]).sum(1)) * np.sign(normals @ rough) < -5 * scan["tolerance"]
    floors = (abs(normals @ rough) > 0.9) & (under.mean(0) < 0.03)
    inliers = points[on[:, (on.sum(0) * floors).argmax()]]
    for _ in range(10):  # refit in a narrower band, which holds less of the walls' feet
        floor = np.linalg.eigh(np.cov(inliers.T))[1][:, 0]
        inliers = points[abs((points - inliers.mean(0)) @ floor) < scan["tolerance"] / 2]
    turn = Rotation.random(rng=rng)
    assert degrees(turn.inv().apply(up_direction(turn.apply(points))), floor * np.sign(floor @ rough)) < 2


def test_a_tilted_scan_keeps_its_coordinates_and_stands_upright_in_a_glb(room, tmp_path):
    turn = Rotation.from_euler("xz", (115, 20), degrees=True)
    field = encode_scan(points := turn.apply(room.points[:4000]))
    mesh = mesh_field(field, points)
    assert degrees(field.up, turn.apply((0, 0, 1))) < 0.5 and field.sides == "guessed"
    assert (mesh.metadata["up"] == field.up).all() and up_of(mesh) == pytest.approx(field.up)
    scn.write_mesh(mesh, tmp_path / "a.glb")
    heights = trimesh.load_mesh(tmp_path / "a.glb").vertices[:, 1]
    assert np.quantile(heights, [0.02, 0.1, 0.9, 0.98]) == pytest.approx([0, 0, 2.4, 2.4], abs=0.04)


def test_a_stated_vector_is_believed_and_a_given_one_overrules_it(room):
    cloud = scn.Cloud(room.points[:2000], room.normals[:2000], up=(0, -4, 3))
    stated, given = prepare(cloud), prepare(cloud, up=np.array([2, 0, 0]))
    assert stated.up == pytest.approx([0, -0.8, 0.6]) and given.up.tolist() == [1, 0, 0] and stated.sides == "given"
    assert stated.grid.axes[:, 2].numpy() == pytest.approx([0, -1, 0], abs=0.02)  # it still runs along the walls
    assert scn.Cloud.merge([scn.Cloud(cloud.points, up=up) for up in ("z", np.array([0, 0, 2]))]).up == "z"


@pytest.mark.parametrize("hint", ["none", "normals", "sensors", "tiles"])
def test_flipping_swaps_air_and_solid(hint, monkeypatch):
    if hint == "tiles":
        monkeypatch.setattr(costs, "UNTILED", 0)
    rng = np.random.default_rng(0)
    points = rng.normal(0, 0.002, (1500, 3)) + rng.random((1500, 3)) * (2, 2, 0)
    hints = {"normals": points - (1, 1, -9), "sensors": np.array([1, 1, 3])}
    cloud = scn.Cloud(points, **{name: values for name, values in hints.items() if name == hint})
    fields = [encode_scan(cloud, flip=flip) for flip in (False, True)]
    usual, flipped = (field.occupancy([(1, 1, -0.03), (1, 1, 0.03)]) > 0.5 for field in fields)
    assert usual[0] != usual[1] and (flipped == ~usual).all() and (usual[0] or hint not in hints)
    assert fields[1].state([(1, 1, -0.03), (1, 1, 0.03)]).tolist() == (100 * flipped).tolist()
    rise = mesh_field(fields[1], cloud).face_normals[:, 2].mean()
    assert rise == pytest.approx(1 if flipped[0] else -1, abs=0.05)


def test_the_papers_models_cannot_flip(room):
    with pytest.raises(scn.InputError, match="cannot be flipped"):
        encode_scan(room.points[:100], build_model(Config.load("dense_plane").model).requires_grad_(False), flip=True)
