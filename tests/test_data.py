"""Generated scenes against closed forms, and scans against their scenes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sparse_convonet.data import DataConfig, Stream, depth_camera, generate_room, handheld, meshed, tripod
from sparse_convonet.data.furniture import CATALOGUE, ROUND
from sparse_convonet.data.solids import Scene, block, bounds, moved, part, rod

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


@pytest.mark.parametrize("scanner", [handheld, meshed, tripod, depth_camera])
@pytest.mark.parametrize("seed", range(3))
def test_scans_lie_on_surfaces_with_air_towards_the_sensor(scanner, seed):
    rng = np.random.default_rng(seed)
    room = generate_room(rng)
    scan = scanner(rng, room, 30_000)
    assert room.scene.occupancy(scan.surface - 0.002 * scan.normals).mean() > 0.99
    hidden = room.scene.occupancy(scan.surface + rng.uniform(0.002, 0.1, (len(scan), 1)) * scan.directions).mean()
    assert hidden < (0.005 if scanner is meshed else 0.001)  # a lattice's vertex may lie in the shadow beside its hit
    assert np.median(np.linalg.norm(scan.errors, axis=1)) < 0.05 and (scan.errors.any() or scanner is meshed)


def test_a_batch_depends_on_the_seed_and_its_number_alone():
    config = DataConfig(rays=20_000, crop_voxels=300, queries=100, scans_in_memory=2, examples_per_scan=2)
    in_turn, alone = Stream(config, (5,)).batches(range(4))[3], Stream(config, (5,)).batches(range(3, 4))[0]
    assert torch.equal(in_turn.points.xyz, alone.points.xyz) and torch.equal(in_turn.labels, alone.labels)
    assert not torch.equal(in_turn.labels, Stream(config, (6,)).batches(range(3, 4))[0].labels)
