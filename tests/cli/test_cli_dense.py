"""The commands with checkpoints of the paper's models. Their weights call everything solid, so a mesh is the cube."""

import json
from pathlib import Path

import pytest
import torch
import trimesh
import typer

from sparse_convonet import InputError
from sparse_convonet.cli.reconstruct import reconstruct
from sparse_convonet.cli.scannet import reconstruct_scannet
from sparse_convonet.models import Checkpoint, unit_cube
from sparse_convonet.models.dense.config import DenseConfig
from sparse_convonet.models.model import build_model


@pytest.fixture
def checkpoint(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sparse_convonet.preview.picture.OVERSAMPLING", 1)
    monkeypatch.setattr(unit_cube, "LATTICE", 16)

    def write(**settings):
        config = DenseConfig(volume={"resolution": 8, "levels": 1}, **settings)
        weights = {name: torch.zeros_like(weight) for name, weight in build_model(config).state_dict().items()}
        Checkpoint(config, weights).write(Path("model.safetensors"))
        return Path("model.safetensors")

    return write


def test_a_voxel_model_takes_a_binvox_file(checkpoint):
    Path("a.binvox").write_bytes(
        b"#binvox 1\ndim 32 32 32\ntranslate 10 20 30\nscale 2\ndata\n" + b"\0\x40\1\x40" * 256
    )
    model = checkpoint(input="voxels", frame="object")
    reconstruct([Path("a.binvox")], "a.glb", model)
    mesh = trimesh.load_mesh("a.glb")
    assert mesh.is_volume and mesh.centroid == pytest.approx((11, 21, 31), abs=0.01)
    assert mesh.extents == pytest.approx([2.2] * 3, abs=0.01)
    with pytest.raises(InputError, match="is an input"):
        reconstruct([Path("a.binvox")], "a.glb", Path("a.glb"))


def test_a_scene_is_done_again_when_the_checkpoint_changes(checkpoint, room, capsys):
    trimesh.PointCloud(room.points[:8000]).export("scan.ply")
    for padding, status in [(0.1, "done"), (0.1, "skipped"), (0.2, "done")]:
        with pytest.raises(typer.Exit) as stop:
            reconstruct_scannet(Path("scan.ply"), checkpoint=checkpoint(padding=padding), as_json=True)
        assert (stop.value.exit_code, json.loads(capsys.readouterr().out)["status"]) == (0, status)
    assert trimesh.load_mesh("out/scan.ply").extents == pytest.approx([1.2 * 3.6] * 3, rel=0.02)
