"""What is learnt of a scan before the network reads it."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

from sparse_convonet import Cloud
from sparse_convonet.data import generate_room, handheld
from sparse_convonet.models import prepare
from sparse_convonet.preprocess import Patches


@pytest.fixture(scope="module")
def furnished():
    return handheld(np.random.default_rng(0), generate_room(np.random.default_rng(0)), 60_000).points


@settings(max_examples=10)
@given(st.integers(0, 2**31), st.sampled_from([1e-3, 1, 1e3]), st.sampled_from([0, 0.3, 1, 3]))
def test_spacing_and_noise_of_a_plane_are_measured(seed, spacing, noise_in_spacings):
    rng, noise = np.random.default_rng(seed), noise_in_spacings * spacing
    points = np.column_stack([rng.uniform(0, 450 * spacing, (450**2, 2)), rng.normal(0, noise, 450**2)])
    patches = Patches.of(points, np.arange(len(points)))
    assert (patches.spacing, patches.noise) == pytest.approx((spacing, noise), rel=0.25, abs=1e-6 * spacing)


def test_order_duplicates_and_nan_rows_change_nothing(room):
    messy = np.random.default_rng(0).permutation(
        np.concatenate([room.points, room.points[:999], np.full((9, 3), np.nan)])
    )
    clean, tidied = prepare(room.points), prepare(messy)
    assert clean.grid.voxel_size == tidied.grid.voxel_size and torch.equal(clean.points, tidied.points)


def test_neither_place_nor_units_change_what_the_network_reads(room):
    here, there = prepare(room.points), prepare(3.28084 * room.points + (665171, 5648340, 233))
    assert_close(there.points.sort(0).values, here.points.sort(0).values, atol=0.01, rtol=0)


@settings(max_examples=8)
@given(st.integers(0, 2**31))
def test_the_grid_runs_along_the_walls_of_a_room_in_any_pose(room, seed):
    turn = Rotation.random(random_state=seed)
    axes = turn.inv().as_matrix() @ prepare(turn.apply(room.points[:40_000])).grid.axes.numpy()
    assert np.abs(axes).max(0).min() > np.cos(np.radians(1)) and np.linalg.det(axes) > 0


@settings(max_examples=8)
@given(st.integers(0, 2**31))
def test_the_grid_has_the_floor_of_a_furnished_room_down(furnished, seed):
    turn = Rotation.random(random_state=seed)
    assert (turn.inv().as_matrix() @ prepare(turn.apply(furnished)).grid.axes.numpy())[2, 2] > 0.99


def test_every_point_of_a_regular_grid_is_kept():
    lattice = np.stack(np.meshgrid(*[np.arange(-30.0, 30)] * 3), axis=-1).reshape(-1, 3)
    assert len(prepare(lattice).points) == len(lattice)


def seen_from(room, eye, rays):
    """(N, 3) hits, with the eye as their origin."""
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    return rays * room.scene.cast(np.array(eye), rays)[0][:, None]


@pytest.mark.parametrize(("up", "vector"), [("x", (1, 0, 0)), ("-z", (0, 0, -1))])
def test_a_given_up_axis_is_obeyed(room, up, vector):
    assert prepare(room.points[:10_000], up=up).grid.axes[:, 2].numpy() == pytest.approx(vector, abs=0.02)


def in_world(scan):
    return scan.grid.to_world(scan.points).numpy()


def test_the_sensor_is_found_only_if_the_points_bear_it_out(room):
    eye, rays = (1, 0.7, 1.4), np.random.default_rng(0).normal(size=(60_000, 3))
    for shift, least in ((0, 0.9999), (4, 0.98)):
        scan = prepare(seen_from(room, eye, rays) + shift)
        towards = torch.nn.functional.normalize(torch.from_numpy(shift - in_world(scan)) @ scan.grid.axes)
        assert (scan.directions * towards).sum(1).quantile(0.01) > least
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    for other in (room.points, room.points - eye, rays, rays * (3, 1, 1)):
        assert not prepare(other).directions.any()


@pytest.mark.parametrize(("step", "blanks"), [(0, 0), (0.01, 0), (0.01, 5000)])
def test_the_steps_of_a_depth_camera_are_blended(room, step, blanks):
    u, v = np.meshgrid(np.linspace(-0.5, 0.5, 300), np.linspace(-0.4, 0.4, 240))
    aim, eye = Rotation.from_euler("z", 0.35), np.array([0.3, 0.9, 1.5])
    hits = aim.inv().apply(seen_from(room, eye, aim.apply(np.column_stack([np.ones(u.size), u.ravel(), v.ravel()]))))
    disparity = 1 / hits[:, :1] + np.random.default_rng(0).normal(0, 0.002, (len(hits), 1))
    points = aim.apply(hits / hits[:, :1] / (np.round(disparity / step) * step if step else disparity))
    points[:blanks] = 0
    before, after = (
        x[(x[:, 0] > 3.4) & (x[:, 1] < 2.7) & (abs(x[:, 2] - 1.4) < 0.6), 0].std()
        for x in (eye + points, eye + in_world(prepare(points)))
    )
    assert after < 0.75 * before if step else after == pytest.approx(before, rel=1e-3)


def test_a_building_gets_the_voxels_of_its_rooms(room):
    noise = np.random.default_rng(0).normal(0, 0.008, (4, *room.surface.shape))
    one = (room.surface + noise).reshape(-1, 3)[:200_000]
    many = np.concatenate([np.add(one, (4 * x, 3.4 * y, 0)) for x in range(3) for y in range(3)])
    assert prepare(many).grid.voxel_size == pytest.approx(prepare(one).grid.voxel_size, rel=0.15)


def test_placeholder_normals_are_ignored(room):
    signs = np.random.default_rng(0).choice([-1, 1], (len(room.points), 1))
    assert prepare(room.points, 3 * room.normals).directions.norm(dim=1).numpy() == pytest.approx(1, abs=1e-5)
    for normals in (signs * room.normals, 0 * room.normals, np.nan * room.normals, 0 * room.normals + (0, 0, 1)):
        assert not prepare(room.points, normals).directions.any()


@pytest.mark.parametrize("thickness", [0.005, 0.12])
def test_exact_normals_on_both_sides_of_a_thin_wall_are_obeyed(thickness):
    rng = np.random.default_rng(0)
    sides = rng.choice([-1, 1], 40_000)
    points = np.column_stack([rng.uniform(0, 200 * thickness, (40_000, 2)), sides * thickness / 2])
    assert prepare(points, sides[:, None] * (0, 0, 1)).is_oriented
    assert not prepare(points, rng.choice([-1, 1], (40_000, 1)) * (0, 0, 1)).directions.any()


def test_given_sensors_are_each_points_way_into_the_air(room):
    points = room.points[:5000]
    sensors = np.where(points[:, :1] > 1.8, (3, 1, 1), (1, 1, 2)).astype(float)
    for given_sensors in (sensors, sensors[0]):
        scan = prepare(Cloud(points, sensors=given_sensors))
        towards = np.broadcast_to(given_sensors, points.shape)[KDTree(points).query(in_world(scan))[1]] - in_world(scan)
        assert_close(scan.directions, torch.nn.functional.normalize(torch.from_numpy(towards) @ scan.grid.axes).float())


def test_the_up_axis_that_a_scan_states_is_obeyed(room):
    assert prepare(Cloud(room.points[:10_000], up="-x")).grid.axes[:, 2].numpy() == pytest.approx((-1, 0, 0), abs=0.02)
