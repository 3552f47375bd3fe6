"""The network's structure and its checkpoints."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch.testing import assert_close

from sparse_convonet import InputError, load_model
from sparse_convonet.data import DataConfig, Stream
from sparse_convonet.models import Checkpoint, PreparedScan, SparseConfig, SparseConvONet
from sparse_convonet.models.checkpoint import HEADER, SHIPPED
from sparse_convonet.models.sparse.signs import consistent_signs
from sparse_convonet.sparse import Grid, Points, keys

SMALL = {"width": 8, "volume": (8, 12, 16), "planes": (4, 8), "compass": (8, 8), "compass_planes": (4,)}


def small_model(engine="native", **changes):
    torch.manual_seed(0)
    return SparseConvONet(SparseConfig(**SMALL | changes), engine)


@pytest.fixture(scope="module")
def batch():
    data = DataConfig(rays=30_000, crop_voxels=300, queries=300, scans_in_memory=2)
    return Stream(data, SparseConfig(), (0,)).batches(range(1))[0]


@pytest.mark.parametrize("changes", [{}, {"planes": None}, {"volume": None}, {"compass": None}])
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
    patches = model.compass(points, model.engine)
    return model.decode(model(points, torch.zeros(len(points), 3), patches.normals[patches.rows]), Points.of(queries))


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
    planes = model(strays, torch.zeros(100, 3), torch.zeros(100, 3))
    assert [len(plane.voxels) for plane in planes.volumes] == [0, 0, 0] and model.decode(
        planes, strays
    ).isfinite().all()


def test_a_checkpoint_restores_its_model(tmp_path):
    model = small_model(planes=None)
    Checkpoint(model.config, model.state_dict()).write(tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    assert loaded.config == model.config
    assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_the_shipped_weights_are_small_and_use_volume_and_planes():
    config = load_model().config
    assert config.volume and config.planes and SHIPPED.stat().st_size < 10e6


UNORIENTED_FORMAT_1 = {"version": 1, "model": {"kind": "sparse", "compass": None}, "run": {}}


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "no such checkpoint"),
        (lambda path: path.write_bytes(SHIPPED.read_bytes()[:-100]), "damaged"),
        (lambda path: torch.save({"model": {}}, path), "not a sparse-convonet checkpoint"),
        (lambda path: save_file({"x": torch.ones(1)}, path), "not a sparse-convonet checkpoint"),
        (lambda path: save_file({}, path, {HEADER: json.dumps({"version": 99})}), "format 99: upgrade"),
        (lambda path: save_file({}, path, {HEADER: json.dumps(UNORIENTED_FORMAT_1)}), "bad is damaged"),
        (lambda path: Checkpoint(SparseConfig(), small_model().state_dict()).write(path), "do not fit"),
    ],
)
def test_a_bad_checkpoint_is_named(tmp_path, write, message):
    write(tmp_path / "bad")
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "bad")


def test_the_field_is_continuous_where_a_finer_pass_takes_over(room):
    rng = np.random.default_rng(0)
    points = room.points[(room.points[:, 0] < 1.5) | (rng.random(len(room.points)) < 0.02)]
    field = small_model().encode(points[:12_000])
    levels = field.octree.leaves(keys.pack(field.points.floor().long())) >> 3 * keys.BITS
    assert len(levels.unique()) > 1
    borders = (
        (field.points[:6000] + 8 * torch.randn(6000, 3, generator=torch.Generator().manual_seed(0))) / 2
    ).round() * 2
    below, above = field.logits(torch.cat([borders - 1e-4, borders + 1e-4])).chunk(2)
    assert (above - below).abs().max() < 0.01 * below.std()


def test_a_model_without_a_volume_runs_in_one_pass(room):
    xyz = torch.from_numpy(room.points[:3000] / 0.1).float()
    scan = PreparedScan(Grid(torch.zeros(3).double(), 0.1), xyz, torch.zeros_like(xyz))
    assert (
        small_model(volume=None).encode_prepared(scan).octree.top == 0 < small_model().encode_prepared(scan).octree.top
    )


@given(st.integers(0, 2**31))
def test_a_wall_outvotes_a_flipped_patch_and_a_doubtful_link_does_not_flip_its_neighbour(seed):
    rng = torch.Generator().manual_seed(seed)
    cells = torch.cartesian_prod(torch.arange(20), torch.arange(10), torch.arange(1))
    links, truth = keys.adjacent(keys.pack(cells)), torch.randn(200, generator=rng).sign()
    links, is_left = links[:, links[0] < links[1]], cells[:, 0] < 10
    flipped = (cells - torch.tensor([4, 4, 0])).float().norm(dim=1) < 2.5
    own = truth * (1.5 * (1 - 2 * flipped) + torch.randn(200, generator=rng))
    across = is_left[links].sum(0) == 1
    agreement = truth[links].prod(0) * (torch.where(across, -0.3, 6) + 0.3 * torch.randn(len(across), generator=rng))
    assert flipped.sum() > 20 and torch.equal(consistent_signs(own, links, agreement), truth)


def test_signs_without_links_are_the_nodes_own():
    own = torch.tensor([0.2, -3, 1])
    assert consistent_signs(own, torch.zeros(2, 0, dtype=torch.int64), torch.zeros(0)).tolist() == [1, -1, 1]
