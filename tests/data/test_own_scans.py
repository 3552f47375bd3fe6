"""Training on a user's scans. The labels are checked against a ball, whose distances are known."""

import filming
import numpy as np
import pytest
import trimesh

from sparse_convonet import InputError, load_model
from sparse_convonet.data.own_files import find_scans
from sparse_convonet.data.own_scans import OwnScans, _read
from sparse_convonet.data.sensors.scan import lengths, unit
from sparse_convonet.training import Config, train


def save_ball(folder, name="ball", truth=None, noise=0.01):
    normals = unit(np.random.default_rng(0).normal(size=(6000, 3)))
    points = normals * np.random.default_rng(1).normal(1, noise, (6000, 1))
    np.savez(folder / f"{name}.npz", points=points + 1000, normals=normals)
    if truth is not None:
        trimesh.creation.icosphere(4, truth).apply_translation([1000] * 3).export(folder / f"{name}.truth.obj")


def labelled(folder):
    """Some labels, with their queries' heights above the scanned ball and the cosines of their facings, in voxels."""
    rng = np.random.default_rng(0)
    reference, scan, _ = OwnScans(folder, False, 10**6).draw(rng)
    *centre, _ = np.linalg.lstsq(np.c_[2 * scan.points, np.ones(len(scan))], lengths(scan.points) ** 2)[0]
    radius = lengths(scan.points - centre).mean()
    truth = reference.label(rng, scan, (np.array(centre), 2 * radius), 1.0, 20_000, first=True)
    outwards = truth.queries - centre
    return reference, scan, radius, truth, lengths(outwards) - radius, (unit(outwards) * truth.facing).sum(1)


def test_labels_follow_the_true_mesh_and_not_the_scan(tmp_path):
    save_ball(tmp_path, truth=1.02)
    _, scan, radius, truth, heights, cosines = labelled(tmp_path)
    (occupied, seen), heights = truth.labels.T, heights - 0.02 * radius
    assert len(scan) == 6000 and truth.exact.all() and -3.1 < heights.min() < 8 < heights.max()
    assert ((occupied > 0.5) == (heights < 0))[abs(heights) > 0.05].all()
    assert seen[(abs(heights) < 0.8) & (cosines > 0.5)].mean() > 0.95
    assert not seen[(abs(heights) > 2.1) | (cosines < 0)].any()


def test_without_a_truth_labels_follow_points_that_are_not_shown(tmp_path):
    save_ball(tmp_path)
    reference, scan, _, truth, heights, _ = labelled(tmp_path)
    assert len(np.unique(np.concatenate([scan.points, reference.targets.points]), axis=0)) == 6000 > len(scan)
    assert truth.labels[abs(heights) < 0.3, 0].mean() == pytest.approx(0.5, abs=0.03) and not truth.exact.any()
    assert truth.labels[heights < -1, 0].min() > 0.5 > truth.labels[heights > 1, 0].max()


def test_a_recording_holds_out_whole_frames(tmp_path):
    filming.three_d_match(tmp_path, filming.walk(12))
    shown, held = (set(map(tuple, cloud.rays[:, 0].round(4))) for cloud in _read(*find_scans(tmp_path)))
    assert (len(shown), len(held), len(shown | held)) == (8, 4, 12)


def test_scans_are_found_with_their_truths(tmp_path):
    names = ["a.ply", "a.Truth.OBJ", "b.sens", "notes.md", ".hidden.ply", "c.truth.stl", "c/frame-000000.depth.png"]
    names += ["c/frame-000000.pose.txt", "d/scene0000_00/scene0000_00.sens", "d/scene0000_00/scene0000_00.txt"]
    names += [f"d/scene000{n}_00/scene000{n}_00_vh_clean_2.ply" for n in (0, 1)]
    for path in map(tmp_path.joinpath, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert {scene.scan.name: scene.truth and scene.truth.name for scene in find_scans(tmp_path)} == {
        "a.ply": "a.Truth.OBJ",
        "b.sens": None,
        "c": "c.truth.stl",
        "scene0000_00.sens": "scene0000_00_vh_clean_2.ply",
        "scene0001_00_vh_clean_2.ply": None,
    }
    (tmp_path / "a.ply").unlink()
    with pytest.raises(InputError, match="not beside it"):
        find_scans(tmp_path)


def test_scannet_scenes_may_lack_their_mesh_or_hold_exported_frames(tmp_path):
    names = ["scene0000_00/scene0000_00.sens", "scene0000_00/scene0000_00.txt"]
    names += ["scene0001_00/pose/0.txt", "scene0001_00/scene0001_00_vh_clean_2.ply"]
    for path in map(tmp_path.joinpath, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert [(scene.scan, scene.truth) for scene in find_scans(tmp_path)] == [
        (tmp_path / names[0], None),
        (tmp_path / "scene0001_00", tmp_path / names[3]),
    ]


def test_training_takes_them_and_validates_on_others(tmp_path, tiny_settings):
    config = Config.load(None, [*tiny_settings, f"data.scans={tmp_path}", "data.scans_share=1", "training.steps=2"])
    with pytest.raises(InputError, match="not a folder with scans"):
        train(config, tmp_path / ".run")
    save_ball(tmp_path, "a", truth=1)
    save_ball(tmp_path, "b", truth=2)
    with pytest.raises(InputError, match=r"b\.npz: most of it is far from"):
        train(config, tmp_path / ".run")
    save_ball(tmp_path, "b", truth=1)
    assert load_model(train(config, tmp_path / ".run")).config == config.model
    assert [[s.name for s in OwnScans(tmp_path, held, 1).scenes] for held in (False, True)] == [["a"], ["b"]]


def test_rescans_of_one_room_are_not_split_between_training_and_validation(tmp_path):
    names = [f"scene000{room}_0{scan}" for room in range(3) for scan in range(2)]
    for name in names:
        save_ball(tmp_path, name, truth=1)
    assert [scene.name for scene in OwnScans(tmp_path, True, 1).scenes] == names[2:4]
    assert [scene.name for scene in OwnScans(tmp_path, False, 1).scenes] == names[:2] + names[4:]


def test_outliers_behind_a_wall_do_not_make_its_back_a_seen_surface(tmp_path):
    rng = np.random.default_rng(0)
    points = np.column_stack([rng.uniform(-1, 1, (8000, 2)), rng.normal(0, 0.005, 8000)])
    points[::100, 2] = -rng.uniform(0.06, 0.15, 80)
    np.save(tmp_path / "wall.npy", points)
    trimesh.creation.box(bounds=[(-2, -2, -0.1), (2, 2, 0)]).export(tmp_path / "wall.truth.ply")
    _, scan, _ = OwnScans(tmp_path, False, 10_000).draw(rng)
    assert (scan.normals @ scan.normals.mean(0) > 0.99).all() and np.sum(lengths(scan.errors) > 1.5) == 80
