"""The paper's models, and importing them from its reference implementation."""

import json
import os

import numpy as np
import pytest
import torch
import yaml
from torch.testing import assert_close

from sparse_convonet import InputError, load_model
from sparse_convonet.cli.import_convonet import import_convonet
from sparse_convonet.models import build_model
from sparse_convonet.models.baselines.pointconv import gaussian_mean
from sparse_convonet.models.baselines.pointnet2 import farthest_points
from sparse_convonet.models.dense.importing import translate_config
from sparse_convonet.models.dense.unets import GroupNorm
from sparse_convonet.training import Config

CASES = ["plane", "triplane", "triplane_nearest", "grid", "combined", "voxel_grid", "voxel_triplane"]
SMALL_WINDOWS = ["model.volume={resolution: 16, levels: 2, channels: 8}", "model.width=8", "model.window=8"]


def as_published(folder, case):
    """A case saved as the reference saves its models, with configs that inherit as its own do."""
    model = json.loads(str(case["config"]))
    data = {key: model.pop(key) for key in ("padding", "unit_size") if key in model}
    files = {
        "default.yaml": {"data": data, "model": {"c_dim": 512}, "test": {"threshold": 0.5}},
        "cloud/base.yaml": {"model": model, "test": {"threshold": 0.2}},
        "cloud/pretrained/it.yaml": {"inherit_from": "configs/cloud/base.yaml", "training": {"out_dir": "out"}},
    }
    (folder / "configs/cloud/pretrained").mkdir(parents=True)
    for name, values in files.items():
        (folder / "configs" / name).write_text(yaml.safe_dump(values))
    weights = {key.removeprefix("weights/"): torch.from_numpy(case[key]) for key in case if key.startswith("weights/")}
    saved = {"model": weights, "optimizer": {"state": {}}, "it": 7, "loss_val_best": np.float32(0.8)}
    torch.save(saved, folder / "model.pt", _use_new_zipfile_serialization=False)
    return folder / "model.pt", folder / "configs/cloud/pretrained/it.yaml"


def imported(folder, case):
    import_convonet(*as_published(folder, case), folder / "ours.safetensors")
    return load_model(folder / "ours.safetensors")


@pytest.mark.parametrize("name", CASES)
def test_logits_are_those_of_the_reference(shared, tmp_path, name):
    case = np.load(shared / f"data/dense_reference/{name}.npz")
    model = imported(tmp_path, case)
    inputs, queries, logits = (torch.from_numpy(case[key]) for key in ("inputs", "queries", "logits"))
    assert_close(model.decode(model.features(inputs), queries), logits, atol=1e-4, rtol=0)
    assert_close(model.encode(inputs[1]).occupancy(queries[1]).logit(), logits[1], atol=1e-4, rtol=0)
    assert model.config.threshold == 0.2


def test_a_window_is_that_of_the_reference(shared, tmp_path):
    case = np.load(shared / "data/dense_reference/crop_window.npz")
    model = imported(tmp_path, case)
    inputs, queries, logits = (torch.from_numpy(case[key]) for key in ("inputs", "queries", "logits"))
    features = model.features(inputs, torch.from_numpy(case["window"].mean(0, keepdims=True)).float())
    assert_close(model.decode(features, queries), logits, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("size", "window", "resolution", "frame"), [(0.02, 90, 160, "metres"), (0.005, 25, 88, "room")]
)
def test_windows_have_the_published_sizes(size, window, resolution, frame):
    encoder = {"plane_type": ["grid"], "unet3d": True, "unet3d_kwargs": {"num_levels": 4, "f_maps": 32}}
    model = {"encoder": "pointnet_crop_local_pool", "encoder_kwargs": encoder, "c_dim": 32, "local_coord": True}
    data = {"padding": 0.1, "unit_size": size, "query_vol_size": window}
    config = translate_config({"model": model, "data": data, "test": {"threshold": 0.2}})
    assert (config.volume.resolution, config.crop_resolution, config.frame) == (resolution, 88, frame)


def test_importing_runs_no_code_and_names_what_is_wrong(shared, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    weights, config = as_published(tmp_path, np.load(shared / "data/dense_reference/grid.npz"))
    other, _ = as_published(tmp_path / "other", np.load(shared / "data/dense_reference/plane.npz"))
    torch.save({"model": {}, "it": Payload()}, tmp_path / "code.pt")
    (tmp_path / "orphan.yaml").write_text("inherit_from: configs/gone.yaml")
    (tmp_path / "conv.yaml").write_text("model: {encoder: resnet18}")
    for arguments, message in [
        ((tmp_path / "code.pt", config, tmp_path / "out"), "plain tensors"),
        ((other, config, tmp_path / "out"), "not those of the model"),
        ((weights, tmp_path / "orphan.yaml", tmp_path / "out"), "in no folder above"),
        ((weights, tmp_path / "conv.yaml", tmp_path / "out"), "only the encoders"),
        ((weights, config, weights), "is an input"),
    ]:
        with pytest.raises(InputError, match=message):
            import_convonet(*arguments)
    with pytest.raises(InputError, match="`import-convonet` converts"):
        load_model(tmp_path / "code.pt")
    assert not (tmp_path / "ran").exists() and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "extra", [[], ["model.planes={resolution: 16, levels: 2, channels: 8}", "model.position=waves"]]
)
def test_each_query_is_answered_by_its_own_window(extra):
    torch.manual_seed(0)
    model = build_model(Config.load("dense_windows", SMALL_WINDOWS + extra).model).eval()
    points = torch.rand(400, 3) * torch.tensor([0.42, 0.1, 0.25]) + 3
    field, corners = model.encode(points), model.tiling(points)[1]
    assert corners.shape == (3, 1, 2, 3)
    for low in corners.flatten(0, 2):
        queries = ((low + torch.rand(50, 3) * 0.08 + 0.02) / 0.005).floor() * 0.005 + 0.0025
        expected = model.decode(model.features(points[None], low[None] + 0.08), queries[None])[0]
        assert_close(field.occupancy(queries).logit(), expected, atol=2e-2 if extra else 1e-4, rtol=0)


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("dense_grid32", np.eye(3) * 4, "unit cube"),
        ("dense_grid32", np.eye(3) / 1000, "unit cube"),
        ("dense_grid32", np.full((5, 3), np.nan), "no finite points"),
        ("dense_windows", np.eye(3) * 4000, "in metres"),
        ("voxels_grid32", np.eye(3), "cube of at most"),
    ],
)
def test_input_that_is_not_for_the_model_is_refused(name, inputs, message):
    with pytest.raises(InputError, match=message):
        build_model(Config.load(name).model).encode(inputs)


def test_attention_computes_gaussian_weights():
    torch.manual_seed(0)
    queries, points, features = torch.rand(2, 40, 3) - 0.5, torch.rand(2, 90, 3) - 0.5, torch.randn(2, 90, 8)
    weights = (-((torch.cdist(queries, points) / 0.2) ** 2)).exp()
    assert_close(gaussian_mean(queries, points, features, 0.2), weights / weights.sum(2, keepdim=True) @ features)


def test_farthest_points_halve_a_line():
    line = torch.arange(9.0)[None, :, None].expand(1, 9, 3)
    assert farthest_points(line, 5).tolist() == [[0, 8, 4, 2, 6]]


def test_a_large_volume_is_normalised_exactly():
    generator = torch.Generator().manual_seed(0)
    x = 0.3 + (torch.rand(1, 32, 64, 64, 64, generator=generator) < 0.02)
    with torch.no_grad():
        found = GroupNorm(8, 32)(x.contiguous(memory_format=torch.channels_last_3d))
    assert (found - torch.nn.functional.group_norm(x.double(), 8)).abs().max() < 1e-4
