"""The network's structure, its checkpoints, and how it reads a scan."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

from sparse_convonet import InputError, load_model
from sparse_convonet.data import DataConfig, Stream
from sparse_convonet.models import Checkpoint, SparseConfig, SparseConvONet, prepare
from sparse_convonet.models.checkpoint import HEADER, SHIPPED
from sparse_convonet.models.sparse.agreement import agreed
from sparse_convonet.models.survey import Survey
from sparse_convonet.sparse import Points, SparseTensor, average, reference, voxelize

SMALL = {"width": 8, "volume": (8, 12, 16), "planes": (4, 8), "compass": (8, 8)}


def small_model(engine="native", **changes):
    torch.manual_seed(0)
    return SparseConvONet(SparseConfig(**SMALL | changes), engine)


@pytest.fixture(scope="module")
def batch():
    return Stream(DataConfig(rays=30_000, crop_voxels=300, queries=300, scans_in_memory=2), (0,)).batches(range(1))[0]


@pytest.mark.parametrize("changes", [{}, {"planes": None}, {"volume": None}])
def test_engines_agree_on_losses_and_on_every_gradient(batch, changes):
    results = []
    for engine in ("native", "reference"):
        model = small_model(engine, **changes)
        losses = model.losses(batch, guided=True)
        results.append((losses, torch.autograd.grad(sum(losses.values()), list(model.parameters()))))
    assert_close(*results, rtol=1e-3, atol=1e-5)
    assert all(gradient.any() for gradient in results[0][1])


def logits(model, scenes, queries):
    points = Points.of(*scenes)
    volumes, _ = model(points, torch.zeros(len(points), 3), model.compass(points, model.engine))
    return model.decode(volumes, Points.of(queries))


def test_neither_far_geometry_nor_other_scenes_change_a_result(room):
    model, scene = load_model(), torch.from_numpy(room.points[:5000] / 0.1).float()
    alone, other = logits(model, [scene], scene), scene.flip(1)
    assert_close(logits(model, [scene, other], scene), alone, atol=1e-3, rtol=1e-3)
    assert_close(
        logits(model, [torch.cat([scene, other + torch.tensor([0, 0, 900])])], scene), alone, atol=1e-3, rtol=1e-3
    )


def test_the_field_is_continuous_across_voxels_and_planes(room):
    model, scene = small_model(), torch.from_numpy(room.points / 0.02).float()
    borders = (scene[:3000] / 4).round() * 4  # of voxels, of pixels and, at 0 and 128, of the planes' cubes
    below, above = logits(model, [scene[:20_000]], torch.cat([borders - 1e-4, borders + 1e-4])).chunk(2)
    assert (above - below).abs().max() < 0.01 * below.std()


def test_stray_points_get_no_planes():
    model, strays = small_model(volume=None), Points.of(500 * torch.randn(100, 3))
    planes, _ = model(strays, torch.zeros(100, 3), torch.zeros(100, 3))
    assert [len(plane.voxels) for plane in planes] == [0, 0, 0] and model.decode(planes, strays).isfinite().all()


def test_a_checkpoint_restores_its_model(tmp_path):
    model = small_model(planes=None)
    Checkpoint(model.config, model.state_dict()).write(tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    assert loaded.config == model.config
    assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_the_shipped_weights_are_small_and_use_volume_and_planes():
    config = load_model().config
    assert config.volume and config.planes and SHIPPED.stat().st_size < 10e6


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no such checkpoint"),
        (lambda path: path.write_bytes(SHIPPED.read_bytes()[:-100]), "damaged"),
        (lambda path: torch.save({"model": {}}, path), "not a sparse-convonet checkpoint"),
        (lambda path: save_file({"x": torch.ones(1)}, path), "not a sparse-convonet checkpoint"),
        (lambda path: save_file({}, path, {HEADER: json.dumps({"version": 99})}), "format 99: upgrade"),
        (lambda path: Checkpoint(SparseConfig(), small_model().state_dict()).write(path), "do not fit"),
    ],
)
def test_a_bad_checkpoint_is_named(tmp_path, write, message):
    write(tmp_path / "bad")
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "bad")


@given(st.integers(0, 2**31), st.sampled_from([1e-3, 1, 1e3]), st.sampled_from([0, 0.3, 1, 3]))
def test_spacing_and_noise_of_a_plane_are_measured(seed, spacing, noise_in_spacings):
    rng, noise = np.random.default_rng(seed), noise_in_spacings * spacing
    points = np.column_stack([rng.uniform(0, 450 * spacing, (450**2, 2)), rng.normal(0, noise, 450**2)])
    survey = Survey.of(points)
    assert (survey.spacing, survey.noise) == pytest.approx((spacing, noise), rel=0.25, abs=1e-6 * spacing)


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
    assert np.abs(axes).max(0).min() > np.cos(np.radians(1)) and axes[2, 2] > 0.99 and np.linalg.det(axes) > 0


def test_a_wall_outvotes_a_flipped_patch_and_its_other_side_stays_out_of_it():
    across = 60 * torch.rand(40_000, 2, generator=torch.Generator().manual_seed(0))
    xyz = torch.cat([torch.nn.functional.pad(across, (0, 1), value=height) for height in (1, -2)])
    cells, rows = voxelize(Points.of(xyz), reference, (6, 6, 6))
    centres = average(xyz, rows, len(cells))
    truth = centres.sign() * torch.tensor([0, 0, 1])
    flipped = (centres - torch.tensor([30, 30, 1])).norm(dim=1, keepdim=True) < 15
    guesses = agreed(SparseTensor(cells, truth * (1 - 2 * flipped)), xyz, rows)
    assert flipped.sum() > 20 and (guesses * truth).sum(1).min() > 0.5


def test_every_point_of_a_regular_grid_is_kept():
    lattice = np.stack(np.meshgrid(*[np.arange(-30.0, 30)] * 3), axis=-1).reshape(-1, 3)
    assert len(prepare(lattice).points) == len(lattice)


def test_the_origin_is_the_sensor_only_if_the_points_bear_it_out(room):
    eye, rays = np.array([1, 0.7, 1.4]), np.random.default_rng(0).normal(size=(60_000, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    single = rays * room.scene.cast(eye, rays)[0][:, None]
    scan = prepare(single)
    assert_close(
        scan.directions, -torch.nn.functional.normalize(scan.grid.to_world(scan.points) @ scan.grid.axes).float()
    )
    for other in (single + 4, room.points, room.points - eye, rays, rays * (3, 1, 1)):
        assert not prepare(other).directions.any()


def test_placeholder_normals_are_ignored(room):
    signs = np.random.default_rng(0).choice([-1, 1], (len(room.points), 1))
    assert prepare(room.points, 3 * room.normals).directions.norm(dim=1).numpy() == pytest.approx(1, abs=1e-5)
    for normals in (signs * room.normals, 0 * room.normals, np.nan * room.normals, 0 * room.normals + (0, 0, 1)):
        assert not prepare(room.points, normals).directions.any()
