"""Folders of depth frames."""

import json
import shutil
import subprocess
import sys

import filming
import numpy as np
import pytest
from filming import LENS, errors, paint, save, walk
from scipy.spatial import KDTree

from sparse_convonet import InputError, read_cloud
from sparse_convonet.budget import within
from sparse_convonet.io import describe

LAYOUTS = ["three_d_match", "scannet", "tum", "nerfstudio", "scanner_app"]
FIRST = "seq-01/frame-000000"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    root = tmp_path_factory.mktemp("recordings")
    for name in LAYOUTS:
        getattr(filming, name)(root / name, walk(5))
    return root


@pytest.fixture
def copy(originals, tmp_path):
    return lambda layout, name="copy": shutil.copytree(originals / layout, tmp_path / name)


def refusal(folder, **options):
    with pytest.raises(InputError) as caught:
        read_cloud(folder, **options)
    assert str(caught.value).startswith(str(folder)) and "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_points_lie_on_the_surface_and_know_their_camera(originals, layout, caplog):
    cloud = read_cloud(originals / layout, intrinsics=LENS if layout == "tum" else None)
    assert len(cloud) > 2500 and errors(cloud.points).max() < 0.002 and not caplog.messages
    assert np.mean(abs(cloud.colours.astype(int) - paint(cloud.points)).max(axis=1) < 80) > 0.93
    gaps, cameras = KDTree([pose[:3, 3] for pose in walk(5)]).query(cloud.sensors)
    assert gaps.max() < 1e-5 and set(cameras) == set(range(5))


@pytest.mark.parametrize(("depth_scale", "stored"), [(200, np.array), (1000, np.linalg.inv)])
def test_a_wrong_depth_scale_and_inverted_poses_are_noticed(tmp_path, caplog, depth_scale, stored):
    filming.three_d_match(tmp_path, walk(12))
    for path in tmp_path.rglob("*.pose.txt"):
        save(path, stored(np.loadtxt(path)))
    read_cloud(tmp_path, depth_scale=depth_scale)
    assert "frames contradict each other" in caplog.text


def test_a_sequence_finds_the_intrinsics_of_its_scene(originals):
    scene = originals / "three_d_match"
    assert np.array_equal(read_cloud(scene / "seq-01").points, read_cloud(scene).points)


def test_a_distorting_lens(tmp_path):
    filming.nerfstudio(tmp_path, walk(2), zoom=4, k1=0.1)
    assert np.quantile(errors(read_cloud(tmp_path).points), 0.99) < 0.006


def test_pictures_are_not_passed_over_for_frames_that_have_none(tmp_path):
    filming.scanner_app(tmp_path, walk(1) * 3)
    (tmp_path / "frame_00000.jpg").unlink()
    cloud = read_cloud(tmp_path)
    assert np.median(abs(cloud.colours.astype(int) - paint(cloud.points))) < 10


def test_a_distortion_may_be_one_list(tmp_path):
    filming.nerfstudio(tmp_path, walk(2), k1=0.1)
    expected, notes = read_cloud(tmp_path).points, tmp_path / "transforms.json"
    notes.write_text(notes.read_text().replace('"k1": 0.1', '"distortion_params": [0.1, 0, 0, 0, 0, 0]'))
    assert np.array_equal(read_cloud(tmp_path).points, expected)


def test_scannets_sample_of_frames_keeps_its_intrinsics_elsewhere(copy):
    folder = copy("scannet")
    for name in ("depth", "color"):
        (folder / f"intrinsic/intrinsic_{name}.txt").rename(folder / f"intrinsics_{name}.txt")
    assert errors(read_cloud(folder).points).max() < 0.002


def test_a_lost_pose_is_skipped_however_it_is_spelt(copy):
    folder = copy("three_d_match")
    for n, word in enumerate(["-INF", "-1.#INF", "1.#QNAN0", "-nan(ind)"]):
        (folder / f"seq-01/frame-{n:06}.pose.txt").write_text(f"{word}\t {word}\t {word}\t {word}\t\r\n" * 4)
    assert describe(folder)["skipped"] == 4


def test_depths_in_metres_need_their_scale(copy):
    folder = copy("nerfstudio")
    for n, pose in enumerate(walk(5)):
        np.save(folder / f"depth/{n}.npy", np.where(np.eye(48, 64), np.nan, filming.film(pose)[0]))
    notes = folder / "transforms.json"
    notes.write_text(notes.read_text().replace('.png", "transform', '.npy", "transform'))
    assert "--depth-scale" in refusal(folder)
    assert errors(read_cloud(folder, depth_scale=1).points).max() < 1e-4


def test_frames_without_a_pose_or_depth_are_counted(copy, caplog):
    folder = copy("scannet")
    (folder / "pose/0.txt").write_text("-inf -inf -inf -inf\n" * 4)
    (folder / "pose/5.txt").unlink()
    (folder / "depth/10.png").unlink()
    save(folder / "depth/15.png", np.zeros((48, 64)), 1000)
    assert describe(folder).items() >= {"format": "ScanNet", "frames": 5, "skipped": 4}.items()
    assert len(read_cloud(folder)) > 2500
    assert caplog.messages == [f"{folder}: skipped 4 of 5 frames: 2 with no camera pose and 2 with no depth"]
    (folder / "depth/20.png").write_bytes(b"")
    assert "none of the 5 frames" in refusal(folder)


def test_no_pose_is_made_up_where_tracking_was_lost(copy):
    folder = copy("tum")
    np.savetxt(folder / "groundtruth.txt", np.loadtxt(folder / "groundtruth.txt")[[0, 1, 8, 9]], "%.6f")
    assert len(np.unique(read_cloud(folder, intrinsics=LENS).sensors, axis=0)) == 2


def test_missing_intrinsics_are_asked_for(copy, originals):
    folder = copy("three_d_match")
    (folder / "camera-intrinsics.txt").unlink()
    assert "--intrinsics" in refusal(folder) and "--intrinsics" in refusal(originals / "tum")
    assert errors(read_cloud(folder, intrinsics="52, 50, 30.5, 24.5").points).max() < 0.002
    assert "four numbers" in refusal(folder, intrinsics="52,50")
    assert "64 by 48" in refusal(folder, intrinsics=(525, 525, 319.5, 239.5))


def test_benchmarks_have_the_intrinsics_that_they_publish(copy):
    assert "525,525,319.5,239.5" in refusal(copy("tum", "rgbd_dataset_freiburg1_desk"))
    folder = copy("three_d_match")
    (folder / "camera-intrinsics.txt").rename(folder / "TrainSplit.txt")
    assert "585,585,320,240" in refusal(folder)


def test_a_file_that_is_wrong_is_named(copy, tmp_path):
    assert "not a recording" in refusal(tmp_path)
    folder = copy("three_d_match")
    depth, pose = folder / f"{FIRST}.depth.png", folder / f"{FIRST}.pose.txt"
    depth.write_bytes(depth.read_bytes()[:200])
    assert f"{depth.name} is not a readable image" in refusal(folder)
    save(depth, np.ones((48, 64), np.uint8))
    assert f"{depth.name} is not a depth image" in refusal(folder)
    pose.write_text("1 0 0 0\n0 1")
    assert pose.name in refusal(folder)


def test_the_memory_budget_holds(originals):
    with within(1e6):
        assert "GB are allowed" in refusal(originals / "scannet")


def test_info_takes_a_recording_without_torch(originals):
    program = "import sys, sparse_convonet.cli as c\ntry: c.main()\nfinally: assert 'torch' not in sys.modules"
    options = ["--intrinsics", "52,50,30.5,24.5", "--depth-scale", "2500", "--json"]
    facts = json.loads(subprocess.check_output([sys.executable, "-c", program, "info", originals / "tum", *options]))
    assert (facts["format"], facts["frames"], facts["skipped"]) == ("TUM RGB-D", 5, 0)
    assert facts["bbox_min"][0] == pytest.approx(-2.2, abs=0.01)  # twice as far from the cameras


def test_a_phone_recording_has_a_level_floor(shared):
    cloud = read_cloud(shared / "data/recordings/phone_chair")
    heights = cloud.points[:, 1]
    assert cloud.up == "y" and np.mean(abs(heights - np.quantile(heights, 0.25)) < 0.02) > 0.4
