"""A small run that release 0.1.0 left two steps before its end."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

import sparse_convonet as scn
from sparse_convonet.models import Checkpoint
from sparse_convonet.training import Config, train

CHECKPOINT = Path(__file__).with_name("fixtures") / "format_1.safetensors"
SPHERE = trimesh.creation.icosphere(4)
BALL = scn.Cloud(SPHERE.vertices, SPHERE.vertex_normals, up="y")  # a ball shows no up, and that release chose y


def test_its_field_is_what_that_release_computed():
    field = scn.load_model(CHECKPOINT).encode(BALL, voxel_size=0.08)
    expected = [0.96542, 0.26459, 0.10266, 0.02566, 0.00024]
    assert field.occupancy([[r, 0, 0] for r in (0.9, 0.98, 1, 1.02, 1.1)]) == pytest.approx(expected, abs=1e-3)


def test_it_meshes_as_well_as_in_that_release():
    mesh = scn.reconstruct(BALL, scn.load_model(CHECKPOINT), voxel_size=0.08, fill=True)
    assert mesh.is_watertight and abs(np.linalg.norm(mesh.vertices, axis=1) - 1).mean() < 0.0095  # it had 0.00943


def test_its_run_goes_on(tmp_path):
    shutil.copy(CHECKPOINT, tmp_path / "last.safetensors")
    config, steps = Config.load(shutil.copy(CHECKPOINT.with_suffix(".yaml"), tmp_path / "config.yaml")), []
    train(config, tmp_path, report=lambda progress: steps.append(progress.step))
    assert steps == [1198, 1199, 1200]
    resumed, stored = (scn.load_model(path) for path in (tmp_path / "last.safetensors", CHECKPOINT))
    assert resumed.config == stored.config and Checkpoint.read(tmp_path / "last.safetensors").optimizer
