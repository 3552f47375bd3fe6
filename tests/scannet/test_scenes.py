"""Data sets of scenes, from finding them to the table."""

import csv
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import made_scenes as made
import numpy as np
import pytest
import trimesh
from PIL import Image

from sparse_convonet import InputError, cli
from sparse_convonet.scannet import SceneOptions, find_scenes
from sparse_convonet.scannet.inputs import axis_alignment, load_scan
from sparse_convonet.scannet.records import write_table

TOOL = Path(__file__).parents[2] / "tools/reconstruct_scannet.py"
SCANNET = ["scene0000_00", "scene0001_00", "scene0002_00", "scene0707_00"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Of ScanNet's scenes the first has every file, the next two are broken downloads, and the last is a test scene."""
    data = tmp_path_factory.mktemp("data")
    scans = data / "scannet/scans"
    made.write_scannet(scans / "scene0000_00")
    made.write_sens(scans / "scene0000_00/scene0000_00.sens")
    whole = scans / "scene0000_00/scene0000_00_vh_clean_2.ply"
    shutil.copy(whole, whole.with_stem("scene0000_00_vh_clean"))
    shutil.copy(whole, whole.with_stem("scene0000_00_vh_clean_2.labels"))
    for name in SCANNET[1:3]:
        (scans / name).mkdir()
        shutil.copy(scans / "scene0000_00/scene0000_00.txt", scans / name / f"{name}.txt")
    (scans / "scene0001_00/scene0001_00_vh_clean_2.ply").write_bytes(whole.read_bytes()[:20_000])
    made.write_scannet(data / "scannet/scans_test/scene0707_00", aligned=False)
    (data / "scannet/val.txt").write_bytes(
        b"\xef\xbb\xbfscene0707_00\r\n\r\nscene0000_00 \r\nscene0707_00\r\nscene0999_00"
    )

    house = data / "matterport/v1/scans/17DRP5sb8fy/17DRP5sb8fy"  # as its archives unpack
    made.write_ply(house / "house_segmentations/17DRP5sb8fy.ply", made.room_mesh(), matterport=True)
    (house / "region_segmentations").mkdir()
    for number in (2, 10):
        shutil.copy(house / "house_segmentations/17DRP5sb8fy.ply", house / f"region_segmentations/region{number}.ply")
    made.write_pointcloud(data / "paper/scenes/scene0000_00")
    (data / "paper/scenes/test.lst").write_text("scene0000_00")
    return data


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the tool in an empty folder, and returns its exit status, its errors and the table by scene."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sparse_convonet.preview.picture.OVERSAMPLING", 1)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["reconstruct_scannet.py", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.run(cli.reconstruct_scannet)
        return stop.value.code, capsys.readouterr().err, table()

    return run


def table(path=Path("out/metrics.csv")):
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {row["scene"]: row for row in csv.DictReader(lines, quoting=csv.QUOTE_NONNUMERIC)}


HOUSE = "matterport/v1/scans/17DRP5sb8fy"
REGIONS = {"17DRP5sb8fy_region2": "region2.ply", "17DRP5sb8fy_region10": "region10.ply"}


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("scannet", None, {name: f"{name}_vh_clean_2.ply" for name in SCANNET}),
        ("scannet/scans_test", "sens", {"scene0707_00": "scene0707_00.sens"}),
        ("scannet/scans/scene0000_00", "clean", {"scene0000_00": "scene0000_00_vh_clean.ply"}),
        ("scannet/scans/scene0000_00/scene0000_00.sens", None, {"scene0000_00": "scene0000_00.sens"}),
        (
            "scannet/val.txt",
            None,
            {name: f"{name}_vh_clean_2.ply" for name in SCANNET[::-3]} | {"scene0999_00": "scene0999_00"},
        ),
        ("matterport", None, {"17DRP5sb8fy": "17DRP5sb8fy.ply"}),
        (HOUSE, "regions", REGIONS),
        (f"{HOUSE}/17DRP5sb8fy/region_segmentations", None, REGIONS),
        (f"{HOUSE}/17DRP5sb8fy/region_segmentations/region2.ply", None, {"17DRP5sb8fy_region2": "region2.ply"}),
        ("paper", None, {"scene0000_00": "pointcloud.npz"}),
        ("paper/scenes/test.lst", None, {"scene0000_00": "pointcloud.npz"}),
    ],
)
def test_scenes_are_found(data, path, source, expected):
    assert [(scene.name, scene.scan.name) for scene in find_scenes(data / path, source)] == list(expected.items())


def test_a_house_that_was_not_unpacked_does_not_pass_unseen(tmp_path):
    (tmp_path / "house").mkdir()
    (tmp_path / "house/house_segmentations.zip").touch()
    assert [scene.scan for scene in find_scenes(tmp_path)] == [tmp_path / "house/house_segmentations/house.ply"]


def test_scenes_of_one_name_are_kept_apart(data):
    assert {"scene0000_00", "scene0000_00-2"} < {scene.name for scene in find_scenes(data)}


def test_a_list_elsewhere_needs_a_root_and_a_table_of_points_is_no_list(data, tmp_path):
    (tmp_path / "val.txt").write_text("scene0707_00\n")
    with pytest.raises(InputError, match="--root"):
        find_scenes(tmp_path / "val.txt")
    assert find_scenes(tmp_path / "val.txt", root=data / "scannet")[0].scan.exists()
    (tmp_path / "points.txt").write_text("Kitchen\n1 2 3\n")
    assert find_scenes(tmp_path / "points.txt")[0].scan == tmp_path / "points.txt"


@pytest.mark.parametrize("source", ["clean_2", "sens"])
def test_alignment_moves_points_and_turns_directions(data, source):
    (scene,) = find_scenes(data / "scannet/scans/scene0000_00", source)
    cloud = load_scan(scene, SceneOptions(points=3000), axis_alignment(scene))
    assert len(cloud) == 3000 and abs(made.signed_distance(cloud.points)).max() < 0.001
    assert np.mean(made.signed_distance(cloud.points + 0.02 * cloud.normals) > 0) > 0.98


def test_noise_has_its_deviation_and_follows_the_seed(data):
    (scene,) = find_scenes(data / "scannet/scans/scene0000_00")
    recipes = [SceneOptions(points=5000, noise=0.005, normals=False, seed=seed) for seed in (0, 0, 1)]
    first, again, other = (load_scan(scene, recipe, axis_alignment(scene)) for recipe in recipes)
    assert made.signed_distance(first.points).std() == pytest.approx(0.005, rel=0.06) and first.normals is None
    assert (first.points == again.points).all() and (first.points != other.points).all()


def test_a_root_is_done_once_and_bad_scenes_stop_no_other(run, data):
    command = [data / "scannet", "--align", "--points", 5000, "--noise", 0.002]
    status, errors, rows = run(*command)
    assert status == 1 and [row["status"] for row in rows.values()] == ["done", "failed", "failed", "done"]
    assert [line.split(": ")[1] for line in errors.splitlines()] == SCANNET[1:3]
    assert "truncated" in rows["scene0001_00"]["error"] and "No such file" in rows["scene0002_00"]["error"]
    for row in (rows["scene0000_00"], rows["scene0707_00"]):
        assert row["chamfer_l1"] < 0.012 and row["f_score"] > 0.9 and row["normal_consistency"] > 0.9
        assert row["seconds"] > 0 and row["peak_memory_mb"] > 100 and row["points"] == 5000
    assert trimesh.load_mesh("out/scene0000_00.ply").bounds == pytest.approx(made.ROOM, abs=0.06)
    assert trimesh.load_mesh("out/scene0707_00.ply").bounds[0, 0] > 2  # a test scene has no alignment
    assert np.ptp(Image.open("out/scene0000_00.png")) > 200

    Path("out/scene0707_00.ply").unlink()
    again = run(*command)[2]
    assert again["scene0000_00"] == rows["scene0000_00"] | {"status": "skipped"}
    assert again["scene0707_00"]["status"] == "done"
    assert again["scene0707_00"]["chamfer_l1"] == rows["scene0707_00"]["chamfer_l1"]
    assert run(data / "scannet/scans_test", *command[1:], "--seed", 1)[2]["scene0707_00"]["status"] == "done"


@pytest.mark.parametrize(
    ("path", "options", "threshold"),
    [("scannet/scans/scene0000_00", ["--source", "sens"], 0.02), ("matterport", [], 0.02), ("paper", [], 0.01)],
    ids=["sens", "matterport", "paper"],
)
def test_other_sources_are_scored_in_their_own_units(run, data, path, options, threshold):
    status, errors, rows = run(data / path, *options, "--points", 8000, "--normals")
    (row,) = rows.values()
    assert (status, errors, row["threshold"]) == (0, "", threshold) and row["precision"] > 0.7 < row["recall"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "No such file"),
        (["."], "found no scenes"),
        (["{}/matterport", "--source", "sens"], "found no scenes"),
        (["{}/scannet", "--voxel-size", "-1"], "voxel_size"),
        (["{}/scannet", "--checkpoint", "{}/scannet/val.txt"], "checkpoint"),
        (["{}/scannet", "-o", "{}/scannet/val.txt"], "cannot write"),
        (["{}/matterport", "-o", f"{{}}/{HOUSE}/17DRP5sb8fy/house_segmentations"], "is an input"),
    ],
)
def test_bad_arguments_get_one_line(run, data, arguments, message):
    status, errors, _ = run(*(argument.format(data) for argument in arguments))
    assert status and message in errors and errors.count("\n") == 1 and not list(Path().iterdir())


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    changed, kept = ["=1+1", "@A1", "-x", " +x", "0012", "1e5", "2024-03-01"], ["17DRP5sb8fy", 'a,"b";=c', "café"]
    write_table(tmp_path / "a.csv", [{"scene": name, "value": -1.5} for name in changed + kept])
    rows = table(tmp_path / "a.csv")
    assert list(rows) == [f"'{name}" for name in changed] + kept and rows["café"]["value"] == -1.5


def test_two_ranks_do_each_scene_once(data, tmp_path):
    def torchrun():
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
        command = [sys.executable, "-m", "torch.distributed.run", *launch, TOOL, data / "scannet", "--points=2000"]
        loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run([*command, "--json"], cwd=tmp_path, env=os.environ | loopback, capture_output=True)
        printed = sorted((row["scene"], row["status"]) for row in map(json.loads, done.stdout.splitlines()))
        assert done.returncode and printed == [(n, r["status"]) for n, r in table(tmp_path / "out/metrics.csv").items()]
        return printed

    assert torchrun() == list(zip(SCANNET, ["done", "failed", "failed", "done"], strict=True))
    assert torchrun() == list(zip(SCANNET, ["skipped", "failed", "failed", "skipped"], strict=True))
