"""Metrics on shapes whose values are known, and whole scenes through any model."""

import json

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation

import sparse_convonet as scn
from sparse_convonet.cli.evaluate import evaluate
from sparse_convonet.data import CubeScene, StoredScenes
from sparse_convonet.data.unit_cube import files
from sparse_convonet.evaluation import Protocol, benchmark, metered, surface_metrics
from sparse_convonet.evaluation.metrics import sample
from sparse_convonet.io import VoxelGrid
from sparse_convonet.models import CubeModel, Field, prepare
from sparse_convonet.models.unit_cube import CubeConfig
from sparse_convonet.reconstruction.framing import place
from sparse_convonet.sparse import Grid

QUICK = Protocol(0.01, 10, samples=20_000)


def ball(radius):
    return trimesh.creation.icosphere(4, radius)


def one_ball(root):
    queries = np.random.default_rng(0).uniform(-0.55, 0.55, (100_000, 3))
    files.write_scene(
        root / "balls/a",
        CubeScene(sample(ball(0.3), 20_000), queries, np.linalg.norm(queries, axis=1) < 0.3, np.ones((2, 2, 2), bool)),
    )
    (root / "balls/test.lst").write_text("a")
    return StoredScenes(root, "test")


class Known(CubeModel):
    """Whatever the input, a ball with a probability of 0.2 at its surface."""

    def __init__(self, radius, centre=(0.0, 0, 0), **config):
        super().__init__(CubeConfig(**{"frame": "object"} | config))
        self.radius, self.centre = radius, torch.nn.Parameter(torch.tensor(centre))

    def features(self, inputs):
        self.inputs = inputs[0]

    def decode(self, features, queries):
        return 100 * (self.radius - (queries - self.centre).norm(dim=2)) + np.log(0.2 / 0.8)


def test_another_threshold_moves_the_surface(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sparse_convonet.models.load_model", lambda *_: Known(0.3))
    monkeypatch.setattr("sparse_convonet.models.unit_cube.LATTICE", 48)
    one_ball(tmp_path)
    evaluate("ball.safetensors", tmp_path, threshold=0.8, as_json=True)
    assert json.loads(capsys.readouterr().out)["iou"] == pytest.approx((1 - np.log(16) / 30) ** 3, abs=0.02)
    for method, threshold, message in [("ball.safetensors", 1, "less than 1"), ("poisson", 0.2, "unit-cube models")]:
        with pytest.raises(scn.InputError, match=message):
            evaluate(method, tmp_path, threshold=threshold)


def test_concentric_balls():
    near, far = (surface_metrics(ball(0.1 + gap), ball(0.1), QUICK) for gap in (0.008, 0.03))
    assert (near["chamfer_l1"], far["chamfer_l1"]) == pytest.approx((0.08, 0.3), rel=0.03)
    assert (near["f_score"], far["f_score"], near["normal_consistency"]) == pytest.approx((1, 0, 1), abs=0.003)


def test_half_a_surface_has_full_precision_and_half_the_recall():
    both = trimesh.util.concatenate([ball(0.05), ball(0.05).apply_translation((0.5, 0, 0))])
    scores = surface_metrics(ball(0.05), both, QUICK)
    assert (scores["precision"], scores["recall"], scores["f_score"]) == pytest.approx((1, 0.5, 2 / 3), abs=0.02)


def test_normal_consistency_is_the_cosine_whichever_way_faces_turn():
    square = trimesh.Trimesh([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], [(0, 1, 2), (0, 2, 3)])
    tilted = square.copy().apply_transform(trimesh.transformations.rotation_matrix(np.pi / 3, (1, 0, 0)))
    tilted.invert()
    assert surface_metrics(tilted, square, Protocol(0.01, samples=500))["normal_consistency"] == pytest.approx(0.5)


def test_the_wall_rule_leaves_out_the_underside_of_a_floor():
    slab = trimesh.creation.box(bounds=[(-0.2, -0.52, -0.2), (0.2, -0.49, 0.2)])
    top = sample(slab.submesh([slab.face_normals[:, 1] > 0.5], append=True), 20_000)
    assert surface_metrics(slab, top, QUICK)["precision"] < 0.55
    assert surface_metrics(slab, top, Protocol(0.01, 10, True, 20_000))["precision"] == 1
    assert surface_metrics(trimesh.Trimesh(), top, Protocol.paper(True))["f_score"] == 0


def test_a_mesh_is_scored_in_metres(tmp_path, capsys):
    trimesh.creation.box((100, 100, 100)).export(tmp_path / "truth.stl")
    trimesh.creation.box((100, 100, 100)).apply_translation((1, 0, 0)).export(tmp_path / "mesh.ply")
    evaluate(str(tmp_path / "mesh.ply"), tmp_path / "truth.stl", metres=0.01, as_json=True)
    scores = json.loads(capsys.readouterr().out)
    assert (scores["iou"], scores["f_score"]) == pytest.approx((99 / 101, 1), abs=0.002)
    assert 0.0033 < scores["chamfer_l1"] < 0.007


def test_a_large_perfect_mesh_scores_as_one_and_an_open_one_has_no_iou(tmp_path, capsys):
    box = trimesh.creation.box((2, 2, 1.5))
    box.export(tmp_path / "truth.ply")
    box.submesh([np.arange(1, 12)], append=True).export(tmp_path / "open.ply")
    evaluate(str(tmp_path / "open.ply"), tmp_path / "truth.ply", as_json=True)
    scores = json.loads(capsys.readouterr().out)
    assert scores["precision"] > 0.999 and scores["accuracy"] < 0.006 and "iou" not in scores


def test_a_model_on_a_turned_grid_is_scored_on_its_watertight_solid(tmp_path):
    class Turned(Known):
        def encode(self, points):
            axes = torch.from_numpy(Rotation.from_euler("zy", (170, 40), degrees=True).as_matrix())
            grid = Grid(torch.tensor([0.1, -0.2, 0.3]).double(), 0.03, axes)

            def decode(xyz):
                depths = 0.3 - grid.to_world(xyz).norm(dim=1).float()
                unseen_pillar = 0.05 - (grid.to_world(xyz)[:, :2] - 0.4).norm(dim=1).float()
                return 100 * torch.stack([depths.maximum(unseen_pillar), 0.1 - depths.abs()], dim=1)

            return Field(grid, grid.to_voxels(torch.from_numpy(points)), decode)

    (outcome,) = benchmark.evaluate(Turned(0.3), one_ball(tmp_path))
    assert outcome.scores["iou"] > 0.99


def test_a_model_is_scored_at_its_own_threshold_on_the_papers_input(tmp_path):
    (outcome,) = benchmark.evaluate(model := Known(0.28), one_ball(tmp_path))
    assert outcome.mesh.is_watertight and model.inputs.shape == (3000, 3)
    assert model.inputs.norm(dim=1).std() == pytest.approx(0.005, rel=0.1)
    assert (outcome.scores["iou"], outcome.scores["chamfer_l1"]) == pytest.approx(((28 / 30) ** 3, 0.2), rel=0.03)


def test_classes_count_alike_however_many_scenes_they_have(tmp_path):
    rows = [
        (tmp_path / name, {"iou": iou, "peak_memory_mb": iou}) for name, iou in [("a/1", 1), ("a/2", 1), ("b/1", 0)]
    ]
    assert benchmark.summarise(rows) == {"iou": 0.5, "peak_memory_mb": 1, "scenes": 3}


def test_the_meter_sees_memory_that_is_freed_again():
    with metered() as idle:
        pass
    with metered() as busy:
        np.sqrt(np.ones(20_000_000)).sum()
    assert busy.peak_bytes > idle.peak_bytes + 150e6 and busy.seconds > 0


def test_a_room_in_any_pose_is_moved_into_the_papers_frame_and_back(room):
    turn = Rotation.from_euler("z", 25, degrees=True).as_matrix()
    scan = 1000 * room.points @ turn.T + (5e6, 4e6, 0)  # in millimetres
    model = Known(0.1, (0.0, -0.3, 0), frame="room")
    mesh = scn.reconstruct(scan, model)
    low, high = np.quantile(model.inputs, [0.02, 0.98], axis=0)
    assert (low[1], *(high - low)) == pytest.approx((-0.49, 1, 2.4 / 3.6, 3 / 3.6), abs=0.02)
    assert mesh.is_watertight and mesh.volume == pytest.approx(4 / 3 * np.pi * 362**3, rel=0.05)
    assert mesh.centroid == pytest.approx(np.array([1800, 1500, 688]) @ turn.T + (5e6, 4e6, 0), abs=20)
    assert np.array_equal(place(model.inputs.numpy(), "room", prepare(model.inputs), stated=False).turn, np.eye(3))


def test_an_object_is_never_guessed_upright():
    points = sample(ball(3), 2000).points
    with pytest.raises(scn.InputError, match="--up"):
        scn.reconstruct(points, Known(0.2))
    assert scn.reconstruct(points, Known(0.1, (0.0, 0.3, 0)), up="z").centroid == pytest.approx((0, 0, 1.8), abs=0.1)


def test_a_solid_that_leaves_the_cube_is_closed_at_its_faces():
    mesh = scn.reconstruct(sample(ball(0.5), 500).points, Known(0.3, (0.5, 0.5, 0.5)))
    assert mesh.is_watertight and mesh.bounds[1] == pytest.approx([0.55] * 3, abs=1e-3)


def test_a_voxel_model_reads_a_grid_and_answers_in_its_coordinates():
    voxels = VoxelGrid(np.indices((64, 40, 64))[2] >= 48, np.array([10.0, 20, 30]), 2)
    scan, model = scn.Cloud(voxels.centres(voxels.filled), voxels=voxels), Known(0.1, (0.0, 0.25, 0), input="voxels")
    assert scn.reconstruct(scan, model, up="z").centroid == pytest.approx((11, 21, 31.5), abs=0.01)
    assert model.inputs[:, 24:, 12:].all() and model.inputs.sum() == 32 * 8 * 20
    with pytest.raises(scn.InputError, match="binvox"):
        scn.reconstruct(scan.points, model)
