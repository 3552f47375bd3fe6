"""Every config trains, and the comparison runs from data to pictures."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from matplotlib.figure import Figure

from sparse_convonet import InputError, load_model
from sparse_convonet.comparison import Terms, compare, report, runs
from sparse_convonet.comparison.protocol import candidates_of
from sparse_convonet.data import CubeStream, GeneratedScenes, Recipe, StoredScenes, write_dataset
from sparse_convonet.evaluation.methods import read_method
from sparse_convonet.models import Checkpoint, build_model
from sparse_convonet.training import Config, train
from sparse_convonet.training.optimizer import Adam

NAMES = sorted(path.stem for path in (Path(__file__).parents[2] / "configs").glob("*.yaml"))
PAPERS = [name for name in NAMES if not name.startswith(("sparse", "shipped", "fine_tune", "poisson"))]
FEW = ["data.points=600", "data.queries=300", "data.batch_size=2", "training.validation_batches=1"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, recipe = tmp_path_factory.mktemp("data"), Recipe(points=3000, queries=20_000)
    for preset in ("paper", "objects"):
        write_dataset(root / preset, GeneratedScenes(preset, recipe), {"train": 2, "val": 1, "test": 1})
    return root


def shrunk(name):
    """Overrides that keep a config's kind of model, and make it small."""
    model = Config.load(name).model
    grids = [grid for grid in ("planes", "volume") if getattr(model, grid, None)]
    sizes = {"windows": ["window=8", "crop=8"], "onet": ["code=16", "pointnet_width=16", "decoder_width=16"]}
    sizes["pointconv"] = ["decoder_width=16"]
    changes = [f"{grid}={{resolution: 8, levels: 2, channels: 8}}" for grid in grids] + sizes.get(model.kind, [])
    return [f"model.{change}" for change in changes]


@pytest.mark.parametrize("name", PAPERS)
def test_every_weight_of_every_config_learns_in_bfloat16_too(name, data):
    config = Config.load(name, [*shrunk(name), *FEW, f"data.source={data / Config.load(name).data.source}"])
    batch, model = CubeStream(config.data, config.model, (0,)).batches(range(1))[0], build_model(config.model)
    for weight in model.parameters():
        weight.data += 0.01 * torch.randn_like(weight)  # some start at zero, and would block gradients
    with torch.autocast("cpu", torch.bfloat16):
        loss = model.losses(batch)["occupancy"]
    assert loss.item() == pytest.approx(model.losses(batch)["occupancy"].item(), rel=0.1)
    assert all(
        gradient.isfinite().all() and gradient.any() for gradient in torch.autograd.grad(loss, model.parameters())
    )
    restored = Checkpoint(config.model, model.eval().state_dict()).model().eval()
    torch.testing.assert_close(restored.losses(batch), model.losses(batch))


def test_the_sparse_model_in_the_cube_knows_where_a_point_lies():
    """Half the cube is a whole number of the coarsest voxels, so convolutions alone would give the same field."""
    overrides = ["model={kind: sparse_cube, width: 8, volume: [8, 8], planes: null}", "data.source=paper"]
    torch.manual_seed(0)
    model = build_model(Config.load("sparse_vol", overrides).model).requires_grad_(False)
    points = np.random.default_rng(0).uniform(-0.4, -0.1, (2000, 3))

    def change():
        here, there = (model.encode(points + shift).occupancy(points + shift) for shift in (0, 0.5))
        return np.abs(here - there).mean()

    knowing = change()
    model.pointnet.register_forward_pre_hook(lambda _, given: (*given[:-1], 0 * given[-1]))
    assert knowing > 100 * change()


def test_a_baseline_learns_resumes_exactly_and_keeps_its_best_threshold(tmp_path, data):
    budget = ["training.steps=40", "training.learning_rate=0.01", "training.save_every_seconds=0"]
    config = Config.load("onet", [*shrunk("onet"), *FEW, *budget, f"data.source={data / 'paper'}"])

    def stop(progress):
        if progress.step == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "stopped", report=stop)
    resumed, whole = (Checkpoint.read(train(config, tmp_path / name)) for name in ("stopped", "whole"))
    torch.testing.assert_close(resumed.weights, whole.weights)
    validation = whole.run["progress"]["validation"]
    held_out = StoredScenes(data / "paper", "val")
    chance = np.mean([held_out.load(i, np.random.default_rng(0)).occupied.mean() for i in range(len(held_out))])
    assert validation["iou"] > 2 * chance and whole.config.threshold == validation["threshold"]


def test_adam_is_torchs():
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    adam, reference = Adam(ours, 0.1, {}), torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1)
    for x in torch.randn(5, 3):
        reference.zero_grad()
        (ours(x).square().sum() / 100 + theirs(x).square().sum() / 100).backward()
        adam.step(0.01), reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_shipped_weights_are_fine_tuned_on_a_folder_of_meshes(tmp_path):
    trimesh.creation.box((1, 0.5, 0.7)).export(tmp_path / "box.stl")
    own = ["data.source=paper", f"data.furniture={tmp_path}", "data.scans_in_memory=1", "training.start_from=shipped"]
    config = Config.load("sparse_vol", [*FEW, *own, "training.steps=1", "training.guided_steps=0"])
    tuned, shipped = load_model(train(config, tmp_path / "run")), load_model()
    changes = [(tuned.get_parameter(name) - weight).abs().max() for name, weight in shipped.named_parameters()]
    assert tuned.frame == "any" and 0 < max(changes) < 0.01


def test_a_stopped_comparison_continues_and_repeats_nothing(tmp_path, data, tiny_settings):
    pytest.importorskip("open3d")
    (tmp_path / "mine.yaml").write_text("inherit_from: sparse_vol\nmodel: {width: 16, volume: [16, 16], planes: null}")
    names, said = [str(tmp_path / "mine.yaml"), "poisson_trimmed"], []
    terms = Terms(0.01, data / "paper", overrides=[*FEW, "training.validations=2"])

    def stop(message):
        if message.startswith("poisson"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(names, terms, tmp_path / "out", stop)
    before = json.loads((tmp_path / "out/results.json").read_text())
    compare(names, terms, tmp_path / "out", said.append)
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["mine"] == before["mine"] and "mine: evaluating" not in said
    assert 0.6 <= results["mine"]["training_seconds"] < 5 and results["mine"]["curve"] and results["mine"]["parameters"]
    assert load_model(tmp_path / "out/mine/run/best.safetensors").frame == "room"
    assert results["poisson_trimmed"]["f_score"] > 0.5 and results["poisson_trimmed"]["peak_memory_mb"] > 100
    assert all((tmp_path / "out" / name).stat().st_size for name in ("table.md", "curves.png", "renders.png"))


def test_seeds_and_classes_are_reported_under_a_budget_in_scenes(tmp_path, data, monkeypatch):
    monkeypatch.setattr(runs, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor())
    monkeypatch.setattr(report, "_renders", lambda *_: Figure())
    monkeypatch.setattr("sparse_convonet.models.unit_cube.LATTICE", 16)
    (tmp_path / "a_5%.yaml").write_text("inherit_from: dense_plane")
    overrides = [*shrunk("dense_plane"), *FEW, "training.validations=2"]
    terms = Terms(train_data=data / "paper", overrides=overrides, scenes=6, seeds=2)
    result = compare([str(tmp_path / "a_5%.yaml")], terms, tmp_path)["a_5%"]
    scores = [run["chamfer_l1"] for run in result["seeds"]]
    mean, spread = np.mean(scores), np.std(scores, ddof=1)
    assert (result["steps"], result["scenes_seen"]) == (3, 6) and spread > 0
    assert (result["chamfer_l1"], result["spread"]["chamfer_l1"]) == pytest.approx((mean, spread))
    assert f"| {mean:.3f} ± {spread:.3f} |" in (tmp_path / "classes.md").read_text("utf-8")
    row = (tmp_path / "table.tex").read_text().splitlines()[4]
    assert row.startswith(r"\texttt{a\_5\%} & ") and rf"& {mean:.3f} $\pm$ {spread:.3f} &" in row


@pytest.mark.parametrize(
    ("names", "message"),
    [(["dense_gird64"], "one of .*dense_grid64"), (["onet", "onet"], "taken"), (["objects_grid32"], "holds rooms")],
)
def test_a_bad_entry_is_refused_before_any_training(tmp_path, data, names, message):
    with pytest.raises(InputError, match=message):
        compare(["dense_plane", *names], Terms(train_data=data / "paper"), tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_bad_device_is_refused_before_any_rooms_are_made(tmp_path):
    with pytest.raises(InputError, match="device 'gpu'"):
        compare(["onet"], Terms(device="gpu"), tmp_path)
    assert not any(tmp_path.iterdir())


def test_poisson_without_open3d_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(InputError, match="pip install open3d"):
        read_method("poisson").mesh(None)


def test_poisson_is_left_out_at_once_if_open3d_is_broken(tmp_path, monkeypatch, caplog):
    (tmp_path / "open3d.py").write_text("raise OSError('libusb is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert (
        list(candidates_of(["poisson", "onet"], Terms(), tmp_path)) == ["onet"] and "libusb is missing" in caplog.text
    )
