"""LiDAR sweeps and their poses."""

import json

import laspy
import numpy as np
import pytest
import trimesh
from filming import CHEST, cast, errors, outside, tum_row
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from trimesh.transformations import compose_matrix

from sparse_convonet import InputError, read_cloud
from sparse_convonet.cli import main
from sparse_convonet.fusion import reservoir
from sparse_convonet.fusion.cubes import Cubes
from sparse_convonet.io import read_sweeps
from sparse_convonet.io.recordings.poses import read_trajectory

POSES = np.array([compose_matrix(angles=(0.02, 0, n), translate=(2.4, 0.6 + 0.1 * n, 0.9)) for n in range(11)])
PERSON = np.array([[1.1, 1, 0.5], [1.3, 1.4, 1.2]])
POLE = np.array([[1.5, 1.8, 0], [1.53, 1.83, 2]])


def sweep(pose, boxes):
    """32 rings, in the sensor's coordinates."""
    around, up = np.meshgrid(np.linspace(0, 6.28, 360), np.linspace(-0.6, 0.4, 32))
    rays = np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], axis=-1).reshape(-1, 3)
    return rays * cast(pose[:3, 3], rays @ pose[:3, :3].T, boxes)[:, None]


def record(folder, suffix=".bin", boxes=lambda n: [CHEST], poses=POSES):
    """The files, in the order of a shell, which puts 10 before 2."""
    (folder / "velodyne").mkdir()
    for n, pose in enumerate(poses):
        points, path = np.r_[sweep(pose, boxes(n)), np.zeros((9, 3))], folder / f"velodyne/{n}{suffix}"
        np.c_[points, np.ones(len(points))].astype("<f4").tofile(path) if suffix == ".bin" else np.save(path, points)
    np.savetxt(folder / "kitti.txt", poses[:, :3].reshape(-1, 12))
    np.savetxt(folder / "tum.txt", [tum_row(n, pose) for n, pose in enumerate(poses)], "%.4f")
    return sorted((folder / "velodyne").iterdir())


@pytest.mark.parametrize(("suffix", "poses"), [(".bin", "kitti.txt"), (".npy", "tum.txt")])
def test_points_lie_on_the_surface_and_know_their_sensor(tmp_path, suffix, poses):
    cloud = read_sweeps(record(tmp_path, suffix), tmp_path / poses)
    assert len(cloud) > 30_000 and errors(cloud.points).max() < 0.001
    assert cast(cloud.sensors, cloud.points - cloud.sensors, [CHEST]) == pytest.approx(1, abs=0.7)
    assert KDTree(POSES[:, :3, 3]).query(cloud.sensors)[0].max() < 1e-4


def test_the_poses_of_kittis_camera_are_turned_into_its_lidars(tmp_path):
    files, to_camera = record(tmp_path), compose_matrix(angles=(1.57, -1.57, 0), translate=(0, -0.08, -0.27))
    (tmp_path / "calib.txt").write_text(f"P0: 1 0 0\nTr: {' '.join(map(str, to_camera[:3].ravel()))}\n")
    np.savetxt(tmp_path / "00.txt", (to_camera @ POSES @ np.linalg.inv(to_camera))[:, :3].reshape(-1, 12))
    assert errors(read_sweeps(files, tmp_path / "00.txt").points).max() < 0.001


def test_a_lidars_own_poses_are_not_turned_by_the_calibration_beside_it(tmp_path):
    files, to_camera = record(tmp_path, poses=POSES[:3]), compose_matrix(angles=(1.57, -1.57, 0))
    (tmp_path / "calib.txt").write_text(f"Tr: {' '.join(map(str, to_camera[:3].ravel()))}\n")
    assert errors(read_sweeps(files, tmp_path / "kitti.txt").points).max() < 0.001


def test_a_sweep_looks_at_all_points_in_its_reach_and_at_few_others():
    points = [6e5, 5e6, 0] + np.random.default_rng(0).uniform(-1, 1, (20_000, 3)) * [500, 50, 20]
    blocks = Cubes(points)
    for sensor in (*points[:5], np.zeros(3)):
        gaps, rows = np.linalg.norm(points - sensor, axis=1), blocks.near(sensor)
        assert np.array_equal(np.sort(rows[gaps[rows] < 40]), np.flatnonzero(gaps < 40)) and (gaps[rows] < 60).all()


def test_the_up_of_a_sweeps_format_says_nothing_of_the_world(tmp_path):
    data = laspy.LasData(laspy.LasHeader())
    data.xyz = sweep(POSES[0], [CHEST])
    data.write(path := tmp_path / "0.las")
    np.savetxt(tmp_path / "poses.txt", compose_matrix(angles=(1.57, 0, 0))[:3].reshape(1, 12))
    assert read_cloud(path).up == "z" and read_sweeps([path], tmp_path / "poses.txt").up is None


def test_a_passer_by_is_carved_and_a_pole_is_not(tmp_path):
    files = record(tmp_path, boxes=lambda n: [POLE, PERSON][: 1 + (n in (3, 10))])
    points = read_sweeps(files, tmp_path / "kitti.txt").points
    raw = np.concatenate([trimesh.transform_points(read_cloud(path).points, POSES[int(path.stem)]) for path in files])
    assert np.sum(outside(points, PERSON) < 0.01) < 0.05 * np.sum(outside(raw, PERSON) < 0.01)
    assert KDTree(points).query(raw[outside(raw, POLE) < 0.001])[0].max() < 0.05


def test_thinning_in_batches_keeps_the_same_points(tmp_path, monkeypatch):
    files = record(tmp_path)
    whole = read_sweeps(files, tmp_path / "kitti.txt")
    monkeypatch.setattr(reservoir, "BATCH", 1)
    assert np.array_equal(read_sweeps(files, tmp_path / "kitti.txt").points, whole.points)
    monkeypatch.setattr(reservoir, "MANY", 10_000)
    fewer = read_sweeps(files, tmp_path / "kitti.txt")
    assert len(fewer) <= 10_000 and KDTree(fewer.points).query(whole.points)[0].max() < 0.15


def test_bad_sweeps_and_poses(tmp_path, caplog):
    files = record(tmp_path, poses=POSES[:3])
    with pytest.raises(InputError, match="3 poses for 2 sweeps"):
        read_sweeps(files[:2], tmp_path / "kitti.txt")
    files[0].write_bytes(b"")
    np.savetxt(tmp_path / "lost.txt", POSES[:3, :3].reshape(-1, 12) * [[1], [np.nan], [1]])
    assert (read_sweeps(files, tmp_path / "lost.txt").sensors == POSES[2, :3, 3]).all()
    assert caplog.messages == [f"{files[0].parent}: skipped 2 of 3 frames: 1 with no camera pose and 1 with no depth"]
    np.savetxt(tmp_path / "places.txt", POSES[:3, :3, 3])
    with pytest.raises(InputError, match=r"12 numbers \(KITTI\) or 8 \(TUM\), not 3"):
        read_sweeps(files, tmp_path / "places.txt")
    np.c_[sweep(POSES[0], []), np.ones((32 * 360, 2))].astype("<f4").tofile(files[1])
    with pytest.raises(InputError, match="not a KITTI sweep"):
        read_sweeps(files, tmp_path / "kitti.txt")


@given(
    numbers=st.lists(st.tuples(*[st.floats(-3, 3)] * 6), min_size=1, max_size=4),
    delimiter=st.sampled_from([" ", "\t", ",", ", "]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_both_kinds_of_trajectory_read_back(tmp_path_factory, numbers, delimiter, encoding):
    poses = np.array([compose_matrix(angles=row[:3], translate=row[3:]) for row in numbers])
    path = tmp_path_factory.getbasetemp() / "trajectory.txt"
    for table in (poses[:, :3].reshape(-1, 12), [tum_row(0, pose) for pose in poses]):
        np.savetxt(path, table, delimiter=delimiter, newline="\r\n", header="poses", encoding=encoding)
        assert read_trajectory(path) == pytest.approx(poses, abs=1e-9)


def test_sweeps_make_one_mesh(tmp_path, monkeypatch, capsys):
    files = record(tmp_path, poses=POSES[:2])
    options = ["--poses", tmp_path / "tum.txt", "-o", tmp_path / "room.ply", "--voxel-size", 0.1, "--json"]
    monkeypatch.setattr("sys.argv", ["sparse-convonet", "reconstruct", *map(str, files + options)])
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code and json.loads(capsys.readouterr().out)["points"] > 10_000
    assert np.median(errors(trimesh.load_mesh(tmp_path / "room.ply").vertices)) < 0.05
