"""Scans that do not fit in memory."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import sparse_convonet as scn
from sparse_convonet.data import handheld
from sparse_convonet.data.scenes.rooms import Room
from sparse_convonet.data.scenes.solids import Scene, block
from sparse_convonet.meshing.hierarchy import Hierarchy
from sparse_convonet.meshing.intersections import all_intersections
from sparse_convonet.reconstruction import encode_scan, mesh_field
from sparse_convonet.tiling import costs
from sparse_convonet.tiling.boxes import tiles
from sparse_convonet.tiling.costs import Workload
from sparse_convonet.tiling.field import TiledField, Tiling

pytestmark = pytest.mark.threaded  # tiles run side by side
SIZE, VOXEL = np.array([9.0, 3, 2.4]), 0.07


@pytest.fixture(scope="module")
def flat():
    """Three rooms, joined by doorways in thin walls."""
    shell = [
        block(np.where(np.eye(3)[a], side, -0.2), np.where(np.eye(3)[a], side + 0.2, SIZE + 0.2))
        for a in range(3)
        for side in (-0.2, SIZE[a])
    ]
    spans = [(0, 1, 0), (1, 1.9, 2), (1.9, 3, 0)]
    walls = [block((x, a, z), (x + 0.12, b, 2.4)) for x in (3, 6) for a, b, z in spans]
    scene, rng = Scene([*shell, *walls, block((3.8, 0, 0), (5.2, 0.6, 0.8))]), np.random.default_rng(0)
    eyes = rng.uniform((0.3, 0.3, 1), SIZE - 0.3, (80, 3))
    scan = handheld(np.random.default_rng(4), Room(scene, SIZE, eyes[scene.occupancy(eyes, 0.05) < 0.02]), 200_000)
    return scan.surface[:40_000] + rng.normal(0, 0.01, (40_000, 3))


@pytest.fixture(scope="module")
def split(flat):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(costs, "UNTILED", 0)
        patch.setattr(costs, "TILE", 3.2e7)
        field = encode_scan(flat, voxel_size=VOXEL)
    assert isinstance(field, TiledField) and len(field.cut().tiles) >= 3
    return field


def rim(mesh):
    return mesh.edges_unique_length[np.bincount(mesh.edges_unique_inverse) == 1].sum()


def test_a_split_run_agrees_with_one_pass(flat, split):
    whole = encode_scan(flat, voxel_size=VOXEL)
    ours, theirs = mesh_field(split, flat), mesh_field(whole, flat)
    assert not isinstance(whole, TiledField) and ours.is_winding_consistent and ours.body_count == theirs.body_count
    assert ours.area == pytest.approx(theirs.area, rel=0.005) and rim(ours) < rim(theirs) + 1  # a seam has 20 m
    assert np.quantile(KDTree(theirs.vertices).query(ours.vertices)[0], 0.95) < VOXEL / 20
    queries = np.random.default_rng(0).uniform(0, SIZE, (3000, 3))
    assert np.mean((split.occupancy(queries) > 0.5) == (whole.occupancy(queries) > 0.5)) > 0.99
    assert split.occupancy([1e12, 0, 0]) < 0.5


def test_a_split_solid_is_closed(flat, split):
    solid = mesh_field(split, flat, watertight=True)
    assert solid.is_volume and solid.body_count <= 2  # its outside and, if the flat is sealed, its inside
    assert not len(all_intersections(Hierarchy.of(np.float32(solid.vertices / VOXEL), np.asarray(solid.faces))))


def test_a_tile_that_fails_leaves_none_waiting(flat, split, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(Tiling, "field", fail)
    with pytest.raises(MemoryError):
        mesh_field(replace(split), flat)  # a copy, which has no mesh yet


def test_the_budget_decides_between_one_pass_tiles_and_refusal(cpu_build):
    building = Workload(6_000_000, np.zeros((360_000, 3)))
    assert Workload(200_000, np.zeros((15_000, 3))).plan(2e9, 2).tile_bytes is None
    for budget in (1.5e9, 4e9, 64e9):
        plan = building.plan(budget, 16)
        assert plan.tile_bytes and plan.peak_bytes <= budget * (1 + 1e-9) and 1 <= plan.workers <= 16
    with pytest.raises(scn.InputError, match="1 GB are allowed"):
        building.plan(1e9, 2)


def test_rooms_far_apart_cost_what_two_rooms_cost(room):
    near, far = (np.concatenate([room.points[:8000], np.add(room.points[:8000], (gap, 0, 0))]) for gap in (8, 1000))
    assert len(Workload.of(far, 0, 0.1).blocks) == pytest.approx(len(Workload.of(near, 0, 0.1).blocks), rel=0.1)
    assert scn.reconstruct(far).area == pytest.approx(2 * scn.reconstruct(near[:8000]).area, rel=0.03)


@given(st.integers(0, 2**31), st.sampled_from([300, 1000, 5000]))
def test_tiles_own_each_point_once_and_see_their_margins(seed, budget):
    rng = np.random.default_rng(seed)
    points = torch.from_numpy(
        rng.normal(0, 90, (3000, 3)) * rng.uniform(0.3, 3, 3) + rng.choice([0, 9e4], (3000, 1))
    ).float()
    parts = tiles(points, Workload.of(points.numpy()), 1.0, 0.1, budget, 8)
    assert sum(tile.owns(points).int() for tile in parts).eq(1).all()
    for tile in parts:
        around = ((points >= tile.box[0] - 8) & (points < tile.box[1] + 8)).all(1)
        assert tile.rows.tolist() == around.nonzero()[:, 0].tolist() and len(tile.rows) <= budget
