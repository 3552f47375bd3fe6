"""The shipped model on scans whose true surface is known."""

import igl
import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import sparse_convonet as scn
from sparse_convonet.data import generate_room, handheld


@pytest.fixture(scope="module")
def mesh(room):
    return scn.reconstruct(room.points)


@pytest.fixture(scope="module")
def field(room):
    return scn.load_model().encode(room.points)


def share_right(mesh, room, within=0.006):
    """The share of the area that has true air `within` ahead of it and true solid as near behind."""
    ahead, behind = (room.scene.occupancy(mesh.triangles_center + way * mesh.face_normals) for way in (within, -within))
    return np.average((ahead < 0.5) & (behind > 0.5), weights=mesh.area_faces)


def share_covered(mesh, points, within=0.035):
    return np.mean(KDTree(mesh.vertices).query(points)[0] < within)


def test_the_mesh_is_accurate_whole_and_faces_the_air(mesh, room):
    assert share_right(mesh, room) > 0.96
    assert share_covered(mesh, room.surface) > 0.99
    x, y, z = room.surface.T
    assert share_covered(mesh, room.surface[(abs(x - 2.5) < 0.5) & (abs(y - 0.8) < 0.4) & (abs(z - 0.35) < 0.3)]) > 0.9


def test_walls_are_flat_and_the_mesh_stays_by_the_half_level(mesh, field, room):
    wall = mesh.vertices[(abs(mesh.vertices - (0, 1.5, 1.2)) < (0.05, 1.3, 1)).all(1)]
    assert wall[:, 0].std() < 0.001  # of points with 6 mm of noise
    step = field.typical_size / 2 * mesh.vertex_normals
    assert np.mean((field.occupancy(mesh.vertices + step) < 0.5) & (field.occupancy(mesh.vertices - step) > 0.5)) > 0.99


@pytest.mark.parametrize(
    "solid", [trimesh.creation.icosphere(4), trimesh.creation.torus(1, 0.35), trimesh.creation.capsule(2, 0.5)]
)
def test_a_lone_object_faces_outwards(solid):
    mesh = scn.reconstruct(solid.sample(15_000, seed=0) + 5)
    assert mesh.is_watertight and mesh.volume == pytest.approx(solid.volume, rel=0.02)


def test_a_plate_thinner_than_its_points_are_apart_has_no_holes():
    plate = trimesh.creation.box((0.6, 0.6, 0.005))
    points, faces = plate.sample(12_000, return_index=True, seed=0)
    mesh = scn.reconstruct(scn.Cloud(points, plate.face_normals[faces]))
    assert np.mean(igl.point_mesh_squared_distance(points, mesh.vertices, mesh.faces)[0] < 0.002**2) > 0.99


def test_the_field_is_right_away_from_surfaces(field, room):
    air = np.random.default_rng(0).uniform((0.15, 0.15, 1.05), room.size - 0.15, (5000, 3))
    assert np.mean(field.occupancy(air) < 0.5) > 0.99
    assert field.occupancy([1.0, 2.0, 0.45]) > 0.5  # deep in the cupboard
    assert (field.occupancy([[50, 0, 0], [0, -1e12, 0], [0, 0, np.inf]]) < 0.5).all()


def test_a_tensor_of_queries_gives_a_tensor_and_gradients(field, room):
    queries = torch.tensor(room.surface[:500], requires_grad=True)
    occupancy = field.occupancy(queries)
    assert occupancy.detach().numpy() == pytest.approx(field.occupancy(room.surface[:500]), abs=1e-4)
    assert np.mean((torch.autograd.grad(occupancy.sum(), queries)[0].numpy() * room.normals[:500]).sum(1) < 0) > 0.97


def test_a_tilted_scan_in_georeferenced_millimetres(room):
    turn, shift = Rotation.from_rotvec((0.9, -0.4, 2)), np.array([665171, 5648340, 233]) * 1000
    mesh = scn.reconstruct(torch.from_numpy(turn.apply(room.points) * 1000 + shift))
    mesh.vertices = turn.inv().apply(np.array(mesh.vertices) - shift) / 1000
    assert share_right(mesh, room) > 0.96 and share_covered(mesh, room.surface) > 0.99


def test_a_dense_and_noisy_room_is_not_taken_for_an_object(room):
    rng = np.random.default_rng(0)
    points = np.tile(room.surface[room.surface[:, 2] < 2.2], (5, 1))
    points += rng.normal(0, 0.017, points.shape)
    points[::100] = rng.uniform(0, room.size, points[::100].shape)
    assert share_right(scn.reconstruct(points), room, within=0.015) > 0.9


def test_far_strays_change_little(mesh, room):
    strays = np.array([[2000, 0, 0], [0, -9000, 50], [3e38, 3e38, 3e38]])
    other = scn.reconstruct(np.concatenate([strays, room.points]))
    assert other.area == pytest.approx(mesh.area, rel=0.01) and other.bounds == pytest.approx(mesh.bounds, abs=0.05)


@pytest.mark.parametrize("sign", [1, -1])
def test_normals_decide_the_side_of_a_lone_wall(room, sign):
    wall = room.surface[:, 0] < 0.001
    mesh = scn.reconstruct(scn.Cloud(room.points[wall], sign * room.normals[wall]))
    assert np.average(sign * mesh.face_normals[:, 0] > 0.9, weights=mesh.area_faces) > 0.97


def test_watertight_is_a_closed_shell_about_a_wall_thick(mesh, room):
    solid = scn.reconstruct(room.points, watertight=True)
    assert solid.is_watertight and solid.is_winding_consistent
    assert 0.05 < solid.volume / mesh.area < 0.25
    assert (solid.bounds[0] > -0.25).all() and (solid.bounds[1] < room.size + 0.25).all()
    assert share_covered(solid, room.surface) > 0.99


def test_a_simplified_solid_is_closed_and_near_the_scan(room):
    solid = scn.reconstruct(room.points[:5000], watertight=True, faces=800)
    assert 700 < len(solid.faces) <= 800 and solid.process().is_volume
    assert share_covered(solid.subdivide_to_size(0.1), room.surface, within=0.08) > 0.95


def test_the_mesh_takes_the_colours_of_the_scan(room):
    colours = np.where(room.points[:, :1] > 1.8, (255, 0, 0), (0, 0, 255)).astype(np.uint8)
    mesh = scn.reconstruct(scn.Cloud(room.points, colours=colours)[:15_000])
    assert np.mean((mesh.visual.vertex_colors[:, 0] == 255) == (mesh.vertices[:, 0] > 1.8)) > 0.98


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.zeros((0, 3)), "at least 32"),
        (np.ones((100, 3)), "has 1$"),
        (np.full((100, 3), np.nan), "has 0$"),
        (np.zeros((100, 2)), r"shape \(N, 3\)"),
        (np.arange(100)[:, None] * (1, 2, 3), "one line"),
        ((np.linspace(0, 5, 5000)[:, None] * (1, 0.37, 0.81)).round(3), "one line"),
        (np.linspace(0, 5, 5000)[:, None] + np.random.default_rng(0).normal(0, 0.003, (5000, 3)), "one line"),
    ],
)
def test_clouds_without_a_surface_are_refused(points, message):
    with pytest.raises(scn.InputError, match=message):
        scn.reconstruct(points)


@pytest.mark.parametrize("size", [0, -1, 1e-5, 30, float("nan")])
def test_an_absurd_voxel_size_is_refused(room, size):
    with pytest.raises(scn.InputError, match="does not suit"):
        scn.reconstruct(room.points, voxel_size=size)


def test_a_real_depth_frame_faces_its_camera_wherever_it_is_moved(shared):
    points = scn.read_cloud(shared / "data/formats/pcd_organised_nan.pcd").points
    shift = np.array([1, -2, 5])  # the origin is then behind the camera, and sees the frame too
    mesh = scn.reconstruct(points + shift)
    towards = ((shift - mesh.triangles_center) * mesh.face_normals).sum(1)
    assert np.average(towards > 0, weights=mesh.area_faces) > 0.9


def test_a_real_laser_scan_gives_a_room_that_faces_its_scanner(shared):
    cloud = scn.read_cloud(shared / "data/scans/pcl_room_scan1.pcd")
    mesh = scn.reconstruct(cloud)
    assert share_covered(mesh, cloud.points, within=0.06) > 0.9
    nearest = KDTree(mesh.triangles_center).query(cloud.points)[1]
    assert np.mean((mesh.face_normals[nearest] * cloud.points).sum(1) < 0) > 0.9


def test_a_furnished_room_is_meshed_far_more_exactly_than_it_was_scanned():
    rng = np.random.default_rng(11)
    room = generate_room(rng)
    scan = handheld(rng, room, 400_000)
    scan = scan[np.flatnonzero(room.contains(scan.surface, 0.1))[:80_000]]
    mesh = scn.reconstruct(scan.surface + rng.normal(0, 0.01, scan.surface.shape))
    squares, faces, _ = igl.point_mesh_squared_distance(scan.surface.astype(float), mesh.vertices, mesh.faces)
    assert np.sqrt(squares).mean() < 0.0017  # of points with 10 mm of noise
    assert np.mean((mesh.face_normals[faces] * scan.normals).sum(1) > 0) > 0.99
    assert share_right(mesh, room) > 0.85  # over half of the rest has air on both sides, as beside thin furniture
