"""The network's structure and its checkpoints."""

import json

import pytest
import torch
from safetensors.torch import save_file
from torch.testing import assert_close

from sparse_convonet import InputError, load_model
from sparse_convonet.data import DataConfig, Stream
from sparse_convonet.models import Checkpoint, SparseConfig, SparseConvONet
from sparse_convonet.models.checkpoint import HEADER, SHIPPED
from sparse_convonet.models.sparse.agreement import agreed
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


def test_a_wall_outvotes_a_flipped_patch_and_its_other_side_stays_out_of_it():
    across = 60 * torch.rand(40_000, 2, generator=torch.Generator().manual_seed(0))
    xyz = torch.cat([torch.nn.functional.pad(across, (0, 1), value=height) for height in (1, -2)])
    cells, rows = voxelize(Points.of(xyz), reference, (6, 6, 6))
    centres = average(xyz, rows, len(cells))
    truth = centres.sign() * torch.tensor([0, 0, 1])
    flipped = (centres - torch.tensor([30, 30, 1])).norm(dim=1, keepdim=True) < 15
    guesses = agreed(SparseTensor(cells, truth * (1 - 2 * flipped)), xyz, rows)
    assert flipped.sum() > 20 and (guesses * truth).sum(1).min() > 0.5
