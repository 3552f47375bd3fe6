"""Distances, states, grids and floor plans, of meshes and fields whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from sparse_convonet import Cloud, InputError, load_model
from sparse_convonet.mapping import FREE, OCCUPIED, UNKNOWN, Space
from sparse_convonet.mapping.carving import CrossedSpace
from sparse_convonet.mapping.nearest import SLACK, TriangleTree
from sparse_convonet.meshing import Surface
from sparse_convonet.models import Field
from sparse_convonet.reconstruction import floor_plan, mesh_field, occupancy_grid
from sparse_convonet.sparse import Grid

SEEDS = st.integers(0, 2**32 - 1)
VOXEL, ROOM = 0.05, np.array([[0, 0, 0], [3.0, 2, 2]])
CHEST, POLE, SHELF = np.array(
    [[[0.4, 1.2, -1], [1, 1.6, 0.5]], [[1.51, 0.51, -1], [1.57, 0.57, 1]], [[2, 1, 1.7], [4, 3, 1.8]]]
)


@given(SEEDS, st.integers(1, 70))
def test_the_nearest_point_is_that_of_a_search_through_all_faces(seed, count):
    rng = np.random.default_rng(seed)
    vertices, faces = rng.integers(-4, 5, (40, 3)).astype(np.float32), rng.integers(40, size=(count, 3))
    vertices += rng.choice([0, 0.3]) * rng.standard_normal((40, 3), np.float32)  # or ties, and faces without area
    places = 4 * rng.standard_normal((20, 3), np.float32)
    rows, weights = TriangleTree.of(vertices, faces).nearest(places)
    found = np.linalg.norm(places - (weights[:, None] @ vertices[faces[rows]])[:, 0], axis=1)

    i, j = np.tril_indices(41)
    lattice = (np.c_[40 - i, i - j, j] / 40 @ vertices[faces]).reshape(-1, 3)
    assert weights.min() > -1e-6 and np.allclose(weights.sum(1), 1)
    assert (found <= KDTree(lattice).query(places)[0] * (1 + 1.1 * SLACK) + 1e-5).all()


@given(SEEDS)
def test_the_sign_is_right_at_spikes_and_creases(seed):
    rng, ball = np.random.default_rng(seed), trimesh.creation.icosphere(1)
    vertices = torch.tensor(ball.vertices * rng.uniform(0.02, 0.2, (42, 1)) / rng.uniform(1, 8, 3)).float()
    places = torch.tensor(rng.normal(0, 0.05, (300, 3))).float()
    space = Space.of(Surface(vertices, torch.tensor(ball.faces), torch.zeros(42)), None, 1)

    a, b, c = torch.nn.functional.normalize(vertices[ball.faces] - places[:, None, None], dim=3).unbind(2)
    angles = (a * b.cross(c, 2)).sum(2).atan2(1 + (a * b + b * c + c * a).sum(2))  # half the solid angles
    assert torch.equal(space.locate(places, torch.zeros(300)).distances < 0, angles.sum(1) > np.pi)


@given(SEEDS)
def test_crossed_cells_follow_their_rays(seed):
    rng = np.random.default_rng(seed)
    rays = torch.tensor(rng.normal(0, 60, (30, 2, 3))).float()
    crossed = CrossedSpace.of(rays, 1)
    along = rays[:, None, 0].lerp(rays[:, None, 1], torch.linspace(0, 0.95, 200)[:, None]).flatten(0, 1)
    around = along + 3 * crossed.cell * torch.tensor(rng.normal(size=along.shape)).float()
    gaps = KDTree(along).query(around[crossed.contains(around)])[0]
    assert crossed.contains(along).float().mean() > 0.7 and np.quantile(gaps, 0.98) < 3**0.5 * crossed.cell


def test_the_table_of_crossed_cells_grows():
    ends = torch.cartesian_prod(torch.arange(0, 400.0, 8), torch.arange(0, 400.0, 8), torch.tensor([0.0]))
    rays = torch.stack([ends + torch.tensor([0, 0, 2000]), ends], dim=1)
    crossed = CrossedSpace.of(rays, 1)
    assert crossed.contains(rays.mean(1)).all() and not crossed.contains(ends - torch.tensor([0, 0, 20])).any()


def outside(xyz, box):
    gaps = torch.maximum(xyz.new_tensor(box[0]) - xyz, xyz - xyz.new_tensor(box[1]))
    return gaps.clamp(min=0).norm(dim=1) + gaps.amax(1).clamp(max=0)


def clearance(xyz):
    """(M,) signed distances in a room with a chest, a pole and a high shelf."""
    return torch.stack([-outside(xyz, ROOM), *(outside(xyz, box) for box in (CHEST, POLE, SHELF))]).amin(0)


def field_of(distance, turn=np.eye(3), unit=1.0):  # noqa: B008
    """A field of a scene in metres, in coordinates that are turned and have another unit."""

    def decode(xyz):
        return torch.stack([-8 * (distance(xyz * VOXEL) / VOXEL).tanh(), torch.full_like(xyz[:, 0], 8)], dim=1)

    places = torch.rand(4000, 3, generator=torch.Generator().manual_seed(0)) * torch.tensor([3, 2, 2.4]) - 0.02
    grid = Grid(torch.zeros(3).double(), VOXEL / unit, torch.from_numpy(turn))
    return Field(grid, places[distance(places).abs() < VOXEL] / VOXEL, decode)


def meshed(field, up="z"):
    return field, mesh_field(field, np.zeros((1, 3)), up=up)


@pytest.fixture(scope="module")
def furnished():
    return meshed(field_of(clearance))


def test_distances_are_metric_signed_and_differentiable(furnished):
    places = torch.from_numpy(np.random.default_rng(0).uniform(*ROOM, (3000, 3)))
    errors = (furnished[0].distance(places.numpy()) - clearance(places).numpy())[clearance(places) > 0]
    assert np.median(abs(errors)) < 0.002 and abs(errors).max() < VOXEL
    assert furnished[0].distance([[2, 1, -0.3], [0.7, 1.4, 0.4], [2, 1, 9]]) == pytest.approx(
        [-0.3, -0.1, -7], abs=0.04
    )

    place = torch.tensor([[2.4, 0.6, 0.2]], requires_grad=True)
    furnished[0].distance(place).sum().backward()
    assert place.grad[0].tolist() == pytest.approx([0, 0, 1], abs=0.05)
    assert furnished[0].distance(np.zeros((2, 0, 3))).shape == (2, 0) and furnished[0].state([np.inf, 0, 0]) == UNKNOWN


def test_only_what_rays_crossed_is_free_where_they_are_known(furnished):
    places = [[2.4, 0.6, 1], [0.6, 0.6, 1], [0.6, 0.3, 0.1], [0.7, 1.4, 0.25], [2, 1, -0.1], [2, 1, -0.3]]
    assert furnished[0].state(places).tolist() == [FREE, FREE, FREE, OCCUPIED, OCCUPIED, UNKNOWN]

    wall = np.random.default_rng(0).uniform((3, 0, 0), (3, 2, 1.6), (20_000, 3))
    rays = torch.tensor(np.stack(np.broadcast_arrays((2, 0.6, 1), wall), axis=1) / VOXEL).float()
    states = replace(furnished[0], rays=rays).state(places)
    assert states.dtype == np.int8 and states.tolist() == [FREE, UNKNOWN, FREE, OCCUPIED, OCCUPIED, UNKNOWN]


def test_a_scanned_room_is_free_inside_and_nowhere_else(room):
    field = load_model().encode(Cloud(room.points[:8000], room.normals[:8000]))
    places = np.random.default_rng(0).uniform(-1, room.size + 1, (5000, 3))
    truth = KDTree(room.surface).query(places)[0]
    air = (room.scene.occupancy(places) < 0.5) & ((places > 0) & (places < room.size)).all(1)
    free = field.state(places) == FREE
    walked = air & (places[:, 2] > 1)  # below that, the furniture casts shadows
    assert free[walked & (truth > 0.1)].mean() > 0.99 and not free[~air & (truth > 0.1)].any()
    assert np.median(abs(field.distance(places) - np.where(air, truth, -truth))) < 0.015


def test_a_cell_is_occupied_if_any_part_of_it_is(furnished, tmp_path):
    occupancy_grid(*furnished, spacing=0.2).write(tmp_path / "grid.npz")
    grid = np.load(tmp_path / "grid.npz")
    centres = grid["origin"] + (grid["spacing"] * np.indices(grid["state"].shape).reshape(3, -1).T) @ grid["axes"]
    within = np.random.default_rng(0).uniform(-0.1, 0.1, (60, 3))
    least = clearance(torch.from_numpy(centres[:, None] + within).flatten(0, 1)).view(-1, 60).amin(1).numpy()
    indoors, states = outside(torch.from_numpy(centres), ROOM).numpy() < 0.05, grid["state"].ravel()
    assert (states[indoors & (least < -0.02)] == OCCUPIED).all() and (states[least > 0.08] == FREE).all()
    assert grid["version"] == 2 and np.allclose(grid["distance"].ravel(), furnished[0].distance(centres), atol=1e-4)
    assert np.allclose(grid["probabilities"].ravel(), furnished[0].occupancy(centres), atol=1e-3)


def as_ros_reads(path):
    """A function from places in the map's frame to their cells' values, by the map server's rules."""
    settings = yaml.safe_load(path.read_text("utf-8"))
    darkness = 1 - np.flipud(Image.open(path.parent / settings["image"])) / 255
    values = np.select([darkness > settings["occupied_thresh"], darkness < settings["free_thresh"]], [100, 0], -1)
    assert (settings["negate"], settings["origin"][2], settings["mode"]) == (0, 0, "trinary")

    def at(*places):
        x, y = ((np.array(places)[:, :2] - settings["origin"][:2]) // settings["resolution"]).astype(int).T
        return values[y, x].tolist()

    return settings, at


def test_a_map_holds_the_obstacles_below_its_height(furnished, tmp_path):
    floor_plan(*furnished).write(tmp_path / "a: é #1.yaml")
    settings, at = as_ros_reads(tmp_path / "a: é #1.yaml")
    assert settings["resolution"] == 0.05 and settings["floor"] == pytest.approx(0, abs=0.005)
    assert at((0.7, 1.4), (1.54, 0.54), (3.01, 0.5), (0.7, 0.6), (2.5, 1.5)) == [100, 100, 100, 0, 0]
    floor_plan(*furnished, height=1.9, spacing=0.1).write(tmp_path / "tall.yaml")
    assert as_ros_reads(tmp_path / "tall.yaml")[1]((2.5, 1.5), (2.5, 0.5)) == [100, 0]


def test_a_tilted_scan_in_millimetres_gets_a_level_map_and_slice(tmp_path):
    turn = Rotation.from_euler("xz", [115, 40], degrees=True).as_matrix()
    field, mesh = meshed(field_of(clearance, turn, unit=0.001), up=turn[:, 2])
    with pytest.raises(InputError, match="--map-unit"):
        floor_plan(field, mesh)
    floor_plan(field, mesh, unit=0.001).write(tmp_path / "a.yaml")
    settings, at = as_ros_reads(tmp_path / "a.yaml")
    places = np.array([(0.7, 1.4, 0), (1.54, 0.54, 0), (0.7, 0.6, 0), (2.5, 1.5, 0)]) @ turn.T
    assert at(*places @ np.transpose(settings["rotation"])) == [100, 100, 0, 0]

    layer = occupancy_grid(field, mesh, spacing=100, height=300)
    centres = layer.origin + (layer.spacing * np.indices(layer.state.shape).reshape(3, -1).T) @ layer.axes
    assert centres @ turn[:, 2] == pytest.approx(300, abs=5)


def test_a_scan_that_states_feet_is_mapped_in_metres(furnished):
    field, in_metres = field_of(clearance, unit=0.3048), floor_plan(*furnished, spacing=0.07)
    mesh = mesh_field(field, Cloud(np.zeros((1, 3)), metres=0.3048), up="z")
    plan = floor_plan(field, mesh, spacing=0.07 / 0.3048)
    assert plan.resolution == pytest.approx(0.07) and plan.origin == pytest.approx(in_metres.origin)
    assert np.mean(plan.state == in_metres.state) > 0.99
    with pytest.raises(InputError, match=r"voxels of 1\.6 m.* not 10 m"):
        floor_plan(field, mesh, unit=10)


def test_a_ramp_is_floor_and_a_drop_is_not(tmp_path):
    def ramp_and_pit(xyz):
        ground = 0.4 + 0.15 * (xyz[:, 0] - 1.5).clamp(min=0)
        pit = outside(xyz, [[0.3, 0.3, 0.1], [0.8, 0.8, 1]])
        return (-outside(xyz, ROOM)).minimum((xyz[:, 2] - ground).maximum(-pit))

    floor_plan(*meshed(field_of(ramp_and_pit)), height=0.5).write(tmp_path / "a.yaml")
    assert as_ros_reads(tmp_path / "a.yaml")[1]((1.2, 1), (2.8, 1), (0.55, 0.55)) == [0, 0, 100]


def test_a_lone_table_is_sliced_from_its_foot_and_is_no_floor():
    def table(xyz):
        return outside(xyz, [[0.5, 0.3, 0.9], [2.5, 1.7, 1.1]]).minimum(outside(xyz, [[1.3, 0.8, 0.2], [1.7, 1.2, 1]]))

    field, mesh = meshed(field_of(table))
    assert occupancy_grid(field, mesh, height=0.3).origin[2] == pytest.approx(0.5, abs=0.02)
    with pytest.raises(InputError, match="needs a floor"):
        floor_plan(field, mesh)


def test_a_scan_that_is_meshed_in_metres_takes_no_other_unit(furnished):
    field = replace(furnished[0], grid=furnished[0].grid.in_units(np.array([0.3048, 0.3048, 1])))
    mesh = meshed(field)[1]
    assert np.array_equal(floor_plan(field, mesh).state, floor_plan(*furnished).state)
    with pytest.raises(InputError, match="leave out --map-unit"):
        floor_plan(field, mesh, unit=0.3048)
