"""The scores of simulated scans, on meshes whose faults are known."""

from types import SimpleNamespace

import numpy as np
import pytest
import trimesh

from sparse_convonet.data import Room, handheld
from sparse_convonet.data.scenes.solids import Scene, block
from sparse_convonet.evaluation.simulated import Case


def test_the_true_mesh_scores_one_and_each_fault_lowers_its_own_score():
    rng, size = np.random.default_rng(0), np.ones(3)
    room = Room(Scene([block(0 * size, size)]), size, 0.5 + 3 * np.concatenate([np.eye(3), -np.eye(3)]))
    scan = handheld(rng, room, 20_000)
    case = Case("box", "handheld", room, scan[np.arange(2000, len(scan))], scan[np.arange(2000)])
    box = trimesh.creation.box(bounds=[0 * size, size])
    half = trimesh.Trimesh(box.vertices, box.faces[box.face_normals.sum(1) > 0])
    inside_out = trimesh.Trimesh(box.vertices, box.faces[:, ::-1])

    assert case.scores(box) == pytest.approx({"f_score": 1, "precision": 1, "recall": 1, "facing": 1}, abs=0.02)
    assert case.scores(half)["recall"] == pytest.approx(0.5, abs=0.06) and case.scores(half)["precision"] > 0.98
    assert case.scores(inside_out)["facing"] < 0.02 < 0.98 < case.scores(inside_out)["f_score"]
    assert case.scores(box.apply_scale(1.2))["precision"] < 0.5

    half_full = SimpleNamespace(occupancy=lambda xyz: xyz[:, 2] < 0.5)
    assert case.far_field(SimpleNamespace(occupancy=lambda xyz: np.ones(len(xyz)))) == 1
    assert case.far_field(half_full) == pytest.approx(0.5, abs=0.05)
