"""The choice of device and engine, and that work stays on the device."""

import sys
from dataclasses import replace
from types import SimpleNamespace
from typing import get_args
from unittest.mock import Mock

import pytest
import torch
from pretend_gpu import DEVICE, pretend_gpu
from torch.testing import assert_close

from sparse_convonet import InputError, load_model, reconstruct
from sparse_convonet.cli import options
from sparse_convonet.meshing import Finish
from sparse_convonet.models import build_model, prepare, unit_cube
from sparse_convonet.sparse import (
    EngineName,
    Points,
    Residual,
    SparseTensor,
    choose_device,
    device_budget,
    load_engine,
    reference,
    voxelize,
)
from sparse_convonet.tiling.costs import Workload
from sparse_convonet.training import Config, distributed

MINKOWSKI = "sparse_convonet.sparse.minkowski.engine"


@pytest.fixture
def gpus(monkeypatch):
    """Any device passes its trial."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch, "zeros", lambda *_, device, **__: Mock(device=torch.device(device)))
    monkeypatch.delenv("LOCAL_RANK", raising=False)


def test_a_gpu_is_the_default_and_each_rank_has_its_own(gpus, monkeypatch):
    assert choose_device().type == "cuda" and load_engine("native", choose_device()) is reference
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert [str(choose_device(name)) for name in (None, "cuda", "cuda:1", "cpu")] == [
        "cuda:3",
        "cuda:3",
        "cuda:1",
        "cpu",
    ]


@pytest.mark.parametrize(("ranks", "device", "backend"), [(4, "cuda:3", "nccl"), (6, "cuda:1", "gloo")])
def test_more_ranks_than_gpus_share_them(gpus, monkeypatch, ranks, device, backend):
    for name, value in {"WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks, "LOCAL_RANK": ranks - 1}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(torch.cuda, "set_device", Mock())
    monkeypatch.setattr(torch.distributed, "init_process_group", start := Mock())
    monkeypatch.setattr(torch.distributed, "destroy_process_group", Mock())
    with distributed.process_group(chosen := choose_device()):
        assert (str(chosen), start.call_args.args) == (device, (backend,))


def test_a_gpu_that_cannot_run_gives_way_to_the_cpu_unless_it_was_asked_for(gpus, monkeypatch, caplog):
    broken = Mock(**{"add.side_effect": RuntimeError("CUDA error: no kernel image is available\nadvice")})
    monkeypatch.setattr(torch, "zeros", lambda *_, device, **__: broken if device == "cuda" else torch.ones(()))
    assert choose_device().type == "cpu" and "no kernel image is available; using the CPU" in caplog.text
    with pytest.raises(InputError, match="no kernel image"):
        choose_device("cuda")


def test_a_small_gpu_gets_tiles_where_the_host_would_take_one_pass(gpus, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1.5e9, 2e9))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 0)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 0)
    workload = Workload(3_000_000, torch.empty(30_000, 3).numpy())
    plans = [workload.plan(64e9, 1, False, device_budget(torch.device(name))) for name in ("cpu", "cuda")]
    assert plans[0].tile_bytes is None and 0 < plans[1].tile_bytes < 1.5e9


def test_a_cpu_build_of_minkowski_stays_on_the_cpu(gpus, monkeypatch):
    monkeypatch.setitem(sys.modules, MINKOWSKI, SimpleNamespace(CUDA=False))
    assert choose_device(engine="minkowski").type == "cpu"
    with pytest.raises(InputError, match="cannot run on 'cuda'"):
        choose_device("cuda", "minkowski")
    monkeypatch.setitem(sys.modules, MINKOWSKI, SimpleNamespace(CUDA=True))
    assert choose_device(engine="minkowski").type == "cuda"


def test_a_missing_engine_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.delitem(sys.modules, MINKOWSKI, raising=False)
    monkeypatch.setitem(sys.modules, "MinkowskiEngine", None)
    with pytest.raises(InputError, match=r"\A.*`sparse-convonet install-minkowski`\Z"):
        load_model(engine="minkowski")


def test_the_commands_offer_every_engine():
    assert get_args(options.Engine)[0] == EngineName


def test_the_pretend_gpu_notices_mixed_devices_and_waits():
    with pretend_gpu() as gpu:
        ones = torch.ones(3, device=DEVICE)
        assert ones[ones > 0].sum().item() == 3 and gpu.waits.total() == 2
        with pytest.raises(RuntimeError, match="mixes devices"):
            ones + torch.ones(3)


def test_maps_convolutions_and_queries_never_wait_for_the_device():
    with pretend_gpu() as gpu:
        points, layer = Points.of(8 * torch.rand(200, 3)).to(DEVICE), Residual(4).to(DEVICE)
        voxels = voxelize(points, reference)[0]
        parents, weight = voxels.parents(), torch.ones(8, 4, 4, device=DEVICE)
        gpu.waits.clear()
        x = layer(SparseTensor(voxels, torch.randn(len(voxels), 4, device=DEVICE)))
        coarse = SparseTensor(parents, reference.convolve(x, weight, layer.first.bias, parents))
        reference.interpolate([x, coarse], points).sum().backward()
        assert not gpu.waits and layer.first.weight.grad.cpu().any()


def test_a_scan_becomes_the_same_mesh_while_its_features_stay_on_the_device(room):
    scan = prepare(room.points[:3000], None, 0.25)
    on_cpu = load_model(device="cpu")
    on_cpu.exact = True
    expected = Finish()(on_cpu.encode_prepared(scan))
    model = load_model(device="cpu")
    with pretend_gpu() as gpu:
        field = model.to(DEVICE).encode_prepared(scan)
        assert gpu.numbers_fetched < 200
        sampled = []
        surface = Finish()(replace(field, decode=lambda xyz: sampled.append(len(xyz)) or field.decode(xyz)))
        # The host traces the surface: it takes the points' cells and the logits of at most every query.
        assert surface.vertices.device == DEVICE and gpu.numbers_fetched < len(scan.points) + 2 * sum(sampled)
        assert_close(surface.vertices.cpu().mean(0), expected.vertices.mean(0), atol=0.05, rtol=0)
        assert len(surface.faces) == pytest.approx(len(expected.faces), rel=0.01) and len(surface.faces) > 500


@pytest.mark.parametrize("name", ["dense_combined", "dense_windows"])
def test_the_papers_models_reconstruct_on_the_device(room, monkeypatch, name):
    monkeypatch.setattr(unit_cube, "LATTICE", 16)
    small = [f"model.{grid}={{resolution: 8, levels: 2, channels: 8}}" for grid in ("planes", "volume")]
    windows = ["model.window=8", "model.voxel_size=0.3"] if name == "dense_windows" else []
    model, points = build_model(Config.load(name, [*small, *windows, "model.threshold=0.01"]).model), room.points[:500]
    expected, field = reconstruct(points, model, up="z", with_field=True)
    wanted = field.occupancy(points)
    with pretend_gpu():
        mesh, field = reconstruct(points, model.to(DEVICE), up="z", with_field=True)
        found = field.occupancy(points)
    assert mesh.bounds == pytest.approx(expected.bounds, abs=1e-4)
    assert found == pytest.approx(wanted, abs=1e-4)
