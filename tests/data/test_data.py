"""Generated scenes against closed forms, and scans against their scenes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from sparse_convonet.data import (
    DataConfig,
    Stream,
    depth_camera,
    generate_room,
    handheld,
    line_scanner,
    meshed,
    phone,
    spinning_lidar,
    tripod,
)
from sparse_convonet.data.catalogue import KINDS, scan_a
from sparse_convonet.data.labels import label
from sparse_convonet.data.scenes.furniture import CATALOGUE, ROUND
from sparse_convonet.data.scenes.meshes import SKIN, MeshLibrary
from sparse_convonet.data.scenes.rooms import Room
from sparse_convonet.data.scenes.solids import Scene, block, bounds, moved, part, rod, roughened
from sparse_convonet.data.sensors.scan import Rig, trace, unit
from sparse_convonet.models import SparseConfig

seeds = st.integers(0, 2**31)
ORIGIN = (0, 0, 0)


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (part(ORIGIN, (1, 2, 0.5)), 1),
        (part(ORIGIN, (2, 2, 1), ROUND), np.pi),
        (part(ORIGIN, (2, 2, 2), bevel=ROUND), 4 / 3 * np.pi),
        (part(ORIGIN, (2, 2, 1), ROUND, wall=0.5), 0.75 * np.pi),
        (part(ORIGIN, (2, 2, 0.5), ROUND, ROUND, wall=0.5), 2 * np.pi**2 * 0.75 * 0.25**2),
        (part(ORIGIN, (1, 1, 1), ROUND, taper=1), np.pi / 3),
    ],
    ids=["box", "cylinder", "sphere", "tube", "torus", "cone"],
)
def test_parts_have_the_volumes_of_their_formulas(shape, volume):
    shape = moved(shape, (3, -2, 1), yaw=0.4, pitch=1.1)
    low, high = bounds(shape)
    points = np.random.default_rng(0).uniform(low, high, (400_000, 3))
    assert Scene([shape]).occupancy(points).mean() * np.prod(high - low) == pytest.approx(volume, rel=0.02)


@given(seeds)
def test_a_rod_runs_from_its_start_to_its_end(seed):
    start, end = np.random.default_rng(seed).normal(size=(2, 3))
    along = start + np.array([[-0.01], [0.01], [0.99], [1.01]]) * (end - start)
    assert Scene([rod(start, end, 0.02)]).occupancy(along).tolist() == [0, 1, 1, 0]


def test_touching_blocks_have_no_seam():
    scene = Scene([block(ORIGIN, (1, 1, 1)), block((1, 0, 0), (2, 1, 1))])
    seam = np.column_stack([np.linspace(0.9, 1.1, 20), np.full((20, 2), 0.5)])
    assert scene.occupancy(seam, softness=0.01).min() > 0.99


def test_rays_meet_a_sphere_where_algebra_says():
    rays = np.random.default_rng(0).normal((3, 0, 0), 0.5, (1000, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    depths, normals = Scene([part((3, 0, 0), (2, 2, 2), bevel=ROUND)]).cast(np.zeros(3), rays)
    room_to_spare = (3 * rays[:, 0]) ** 2 - 8
    hit = room_to_spare > 0.01
    assert depths[hit] == pytest.approx(3 * rays[hit, 0] - np.sqrt(room_to_spare[hit]), abs=2e-3)
    assert normals[hit] == pytest.approx(depths[hit, None] * rays[hit] - (3, 0, 0), abs=1e-3)
    assert np.isinf(depths[room_to_spare < -0.01]).all()


@given(seeds, st.sampled_from(list(CATALOGUE)))
def test_furniture_stands_on_the_floor_at_a_household_size(seed, make):
    low, high = bounds(make(np.random.default_rng(seed)))
    assert -0.15 < low[2] < 0.06 and (high - low).max() < 4.5


@pytest.mark.parametrize("scanner", [handheld, meshed, tripod, depth_camera, spinning_lidar, phone])
@pytest.mark.parametrize("seed", range(3))
def test_scans_lie_on_surfaces_with_air_towards_the_sensor(scanner, seed):
    rng = np.random.default_rng(seed)
    room = generate_room(rng)
    scan = scanner(rng, room, 30_000)
    assert room.scene.occupancy(scan.surface - 0.002 * scan.normals).mean() > 0.99
    hidden = room.scene.occupancy(scan.surface + rng.uniform(0.002, 0.1, (len(scan), 1)) * scan.directions).mean()
    assert hidden < (0.005 if scanner is meshed else 0.001)  # a lattice's vertex may lie in the shadow beside its hit
    assert np.median(np.linalg.norm(scan.errors, axis=1)) < 0.05 and (scan.errors.any() or scanner is meshed)


@pytest.mark.parametrize("make", list(KINDS))
def test_every_kind_of_scene_has_air_ahead_of_its_scan_and_solid_behind(make):
    room, scan = scan_a(np.random.default_rng(0), make, next(iter(KINDS[make][1])), 15_000, None)
    ahead, behind = (room.scene.occupancy(scan.surface + way * scan.normals) for way in (0.001, -0.001))
    assert ahead.mean() < 0.02 and behind.mean() > 0.98


@given(seeds)
def test_rays_stop_at_the_first_solid_of_a_relief(seed):
    rng = np.random.default_rng(seed)
    scene = Scene([roughened(block((-9, -9, -9), (9, 9, 0)), rng.uniform(0, 0.5), rng.uniform(0.05, 0.5), 0.3)])
    eye, rays = np.array([0, 0, 2.0]), unit(rng.normal((0, 0, -1), 0.25, (200, 3)))
    steps = np.arange(0, 5, 0.01)
    solid = scene.occupancy((eye + steps[:, None, None] * rays).reshape(-1, 3)).reshape(len(steps), -1) > 0.5
    assert np.mean(abs(scene.cast(eye, rays)[0] - steps[solid.argmax(0)]) < 0.011) > 0.98


@pytest.fixture
def library(tmp_path, monkeypatch):
    def of(mesh):
        monkeypatch.setattr("sparse_convonet.data.scenes.meshes.user_cache_path", lambda *_, **__: tmp_path)
        monkeypatch.setattr("sparse_convonet.data.scenes.meshes.NODES", 40_000)
        mesh.export(tmp_path / "mesh.ply")
        return MeshLibrary(tmp_path, "z")

    return of


def test_a_mesh_becomes_the_same_solid_a_skin_larger(library):
    meshes = library(trimesh.creation.icosphere(3, 70))
    ball = meshes.pick(np.random.default_rng(0), 2)
    rays = unit(np.random.default_rng(0).normal(size=(500, 3)))
    depths, normals = Scene([ball], meshes.grids).cast(ball[0, :3] - 3 * rays, rays)
    cell = ball[0, -1]
    assert 3 - depths == pytest.approx(1 + SKIN * cell, abs=cell) and (normals * rays).sum(1).mean() < -0.99
    assert Scene([ball], meshes.grids).occupancy(ball[:, :3], softness=0.05) > 0.99


def test_a_mesh_with_no_bottom_is_solid_and_one_with_no_lid_is_hollow(library):
    for missing, solid in (-1, 1), (1, 0):
        box = trimesh.creation.box()
        box.update_faces(box.face_normals[:, 2] != missing)
        meshes = library(box)
        scene = Scene([meshes.pick(np.random.default_rng(0), 1)], meshes.grids)
        assert scene.occupancy(np.array([[0, 0, 0.5], [0, 0, 1.3]])).tolist() == [solid, 0]


@pytest.mark.parametrize(("gap", "bridged"), [(0.16, 1), (0.5, 0)])
def test_seen_labels_bridge_near_scan_lines_and_end_at_the_scan(gap, bridged):
    floor, eye = Scene([block((-9, -9, -1), (9, 9, 0))]), np.array([[0, 0, 5.0]])
    targets = np.stack(np.meshgrid(np.arange(-1, 1, 0.01), np.arange(-1, 1.01, gap), 0), axis=-1).reshape(-1, 3)
    scan = trace(floor, Rig(eye), np.zeros(len(targets), int), unit(targets - eye))[0].cropped(
        lambda xyz: xyz[:, 0] < 0
    )
    scan = replace(scan, coverage=KDTree(scan.surface))
    truth = label(np.random.default_rng(0), Room(floor, np.ones(3), eye), scan, (np.zeros(3), 0.9), 0.04, 20_000, False)
    (x, y, z), seen = truth.queries.T, truth.labels[:, 1]
    flush, between = (abs(z) < 0.03) & (abs(y) < 0.7), abs((y + 1) % gap - gap / 2) < 0.3 * gap
    up, down = flush & (truth.facing[:, 2] > 0.3), flush & (truth.facing[:, 2] < 0)
    assert seen[up & between & (abs(x + 0.4) < 0.2)].mean() == pytest.approx(bridged, abs=0.03)
    assert not seen[down].any() and not seen[up & (x > 0.03)].any() and (up & (x > 0.03)).sum() > 20


def test_a_depth_camera_and_a_line_scanner_reach_the_faults_of_real_ones():
    room = Room(
        Scene([block((5, -9, -9), (6, 9, 9)), block((-9, -9, -1), (9, 9, 0))]),
        np.array([5, 5, 2.5]),
        np.full((20, 3), 1.0),
    )
    steps, ratios = [], []
    for seed in range(12):
        scan = depth_camera(np.random.default_rng(seed), room, 20_000)
        steps.append(np.quantile(np.linalg.norm(scan.errors, axis=1), 0.9))
        scan = line_scanner(np.random.default_rng(seed), room, 10_000)
        distances = np.median(KDTree(scan.surface).query(scan.surface[:300], [2, 12])[0], axis=0)
        ratios.append(distances[1] / distances[0])
    assert max(steps) > 0.05  # a Kinect's step at four metres
    assert max(ratios) > 5  # so the twelve nearest points lie on one line


def test_a_batch_depends_on_the_seed_and_its_number_alone():
    config = DataConfig(rays=20_000, crop_voxels=300, queries=100, scans_in_memory=2, examples_per_scan=2)

    def finest_crop(seed, numbers):
        return Stream(config, SparseConfig(), (seed,)).batches(numbers)[-1].crops[-1]

    in_turn, alone = finest_crop(5, range(4)), finest_crop(5, range(3, 4))
    assert torch.equal(in_turn.points.xyz, alone.points.xyz) and torch.equal(in_turn.labels, alone.labels)
    assert not torch.equal(in_turn.labels, finest_crop(6, range(3, 4)).labels)
