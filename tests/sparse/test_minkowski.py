"""The whole product on MinkowskiEngine. test_engines.py has its primitives."""

import runpy
import sys
from pathlib import Path

import pytest
import torch
import trimesh

from sparse_convonet import load_model
from sparse_convonet.data import DataConfig, Stream
from sparse_convonet.models import SparseConfig, SparseConvONet
from sparse_convonet.sparse import Points, SparseTensor, voxelize

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.parametrize("engine", ["minkowski"], indirect=True)


def assert_within(found, expected):
    assert (found - expected).norm() <= 1e-4 * expected.norm() > 0


@pytest.fixture
def calls(engine, monkeypatch):
    """The names of the compiled functions that were called."""
    backend, names = sys.modules["MinkowskiEngineBackend._C"], set()
    for name, function in [(name, f) for name, f in vars(backend).items() if name.endswith("wardCPU")]:
        monkeypatch.setattr(backend, name, lambda *args, n=name, f=function: names.add(n) or f(*args))
    return names


def test_the_whole_model_agrees_on_its_outputs_and_every_gradient(calls):
    batch = Stream(
        DataConfig(rays=30_000, crop_voxels=300, queries=300, scans_in_memory=1), SparseConfig(), (0,)
    ).batches(range(1))[0]
    results = []
    for name in ("minkowski", "native"):
        torch.manual_seed(0)
        model = SparseConvONet(SparseConfig(width=8, volume=(8, 12, 16), planes=(4, 8), compass=(8, 8)), name)
        losses = list(model.losses(batch, guided=True).values())
        results.append([*losses, *torch.autograd.grad(sum(losses), list(model.parameters()))])
    for found, expected in zip(*results, strict=True):
        assert_within(found, expected)
    kinds = "Convolution", "ConvolutionTranspose", "Interpolation"
    assert calls == {f"{kind}{way}CPU" for kind in kinds for way in ("Forward", "Backward")}


def test_levels_share_one_manager_and_each_is_inserted_once(engine, monkeypatch):
    manager, inserted = engine.ME.CoordinateManager, []
    insert = manager.insert_and_map
    monkeypatch.setattr(manager, "insert_and_map", lambda self, *args: inserted.append(self) or insert(self, *args))
    voxels = voxelize(Points.of(20 * torch.randn(500, 3)), engine)[0]
    unet = SparseConvONet(SparseConfig(volume=(4, 4, 4))).volume.unet
    unet(SparseTensor(voxels, torch.randn(len(voxels), 4)))[0].features.sum().backward()
    assert len(inserted) == 3 and len(set(inserted)) == 1


def assert_same_field_on_both_engines(checkpoint, points):
    queries = torch.from_numpy(points[-1000:])
    models = [load_model(checkpoint, "cpu", name) for name in ("minkowski", "native")]
    models[1].exact = True
    fields = (model.encode(points[:3000], None, 0.25) for model in models)
    assert_within(*(field.logits(field.grid.to_voxels(queries)) for field in fields))


def run_tool(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments), "--device", "cpu"])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(ROOT / "tools" / name), run_name="__main__")
    assert not stop.value.code


def test_the_training_tool_makes_a_checkpoint_for_either_engine(calls, monkeypatch, tmp_path, tiny_settings, room):
    config = ROOT / "configs/sparse_vol_minkowski.yaml"
    run_tool(monkeypatch, "train_rooms.py", "--cfg", config, "--steps", 2, "--out", tmp_path, *tiny_settings)
    assert "ConvolutionBackwardCPU" in calls
    assert_same_field_on_both_engines(tmp_path / "last.safetensors", room.points)


def test_the_reconstruction_tool_runs_the_weights_that_the_built_in_engine_trained(calls, monkeypatch, tmp_path, room):
    trimesh.PointCloud(room.points[:4000]).export(scan := tmp_path / "scan.ply")
    run_tool(
        monkeypatch,
        "reconstruct_scannet.py",
        scan,
        "--engine",
        "minkowski",
        "--voxel-size",
        0.2,
        "-o",
        tmp_path / "out",
    )
    assert "ConvolutionForwardCPU" in calls
    assert trimesh.load_mesh(tmp_path / "out/scan.ply").extents == pytest.approx(room.size, abs=0.4)
    assert_same_field_on_both_engines(None, room.points)
