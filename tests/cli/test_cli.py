"""The commands, as users run them."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from plyfile import PlyData
from scipy.spatial import KDTree

from sparse_convonet import cli, load_model
from sparse_convonet.io import read_mesh

ROOT = Path(__file__).parents[2]
FAR = np.array([665171, 5648340, 233])


@pytest.fixture
def run(monkeypatch, capsys, tmp_path, room):
    """Runs the program in a folder that holds scan.ply, and returns its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    trimesh.PointCloud(room.points[:8000]).export("scan.ply")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sparse-convonet", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def size_of(mesh):
    return np.ptp(np.quantile(mesh.vertices, [0.02, 0.98], axis=0), axis=0)


def test_reconstruct_writes_the_mesh_that_it_reports(run, room):
    status, output, errors = run("reconstruct", "scan.ply", "--json", "--voxel-size", "0.08", "--max-memory", "4GB")
    result = json.loads(output)
    assert (status, errors, Path(result["mesh"]), result["voxel_size"]) == (0, "", Path("out/scan.ply"), 0.08)
    mesh = trimesh.load_mesh(result["mesh"])
    assert len(mesh.faces) == result["faces"] and size_of(mesh) == pytest.approx(room.size, abs=0.1)


def test_a_watertight_file_is_still_watertight_when_read_back(run, room):
    np.save("far.npy", room.points[:8000] + 900)
    assert run("reconstruct", "far.npy", "-o", "solid.stl", "--watertight")[0] == 0
    assert trimesh.load_mesh("solid.stl").is_volume


def test_each_scan_gets_its_own_mesh_and_a_bad_one_stops_no_other(run):
    Path("other").mkdir()
    Path("other/scan.ply").write_bytes(Path("scan.ply").read_bytes())
    np.save("line.npy", np.arange(99)[:, None] * (1, 2, 3))
    status, _, errors = run("reconstruct", "scan.ply", "line.npy", "other/scan.ply", "-o", "meshes")
    assert status == 1 and errors == "error: line.npy: the points lie on one line, so they have no surface\n"
    assert sorted(path.name for path in Path("meshes").iterdir()) == ["scan-2.ply", "scan.ply"]


def test_wildcards_and_named_columns(run, room):
    for name in ("b.csv", "a[1].csv"):
        np.savetxt(name, np.column_stack([np.arange(2000) // 2, room.points[::30]]), delimiter=",")
    status, _, errors = run("reconstruct", "a[1].csv")
    assert status == 1 and "--columns" in errors
    status, output, _ = run("reconstruct", "*.csv", "--columns", "id,x,y,z", "--json")
    assert (status, [json.loads(line)["scan"] for line in output.splitlines()]) == (0, ["a[1].csv", "b.csv"])
    facts = json.loads(run("info", "b.csv", "--columns", "id,x,y,z", "--json")[1])
    assert facts["bbox_max"] == pytest.approx(room.size, abs=0.05)


def test_registered_parts_make_one_mesh(run, room):
    points = room.points[:8000]
    np.save("west.npy", points[points[:, 0] < 2])
    np.savetxt("east.xyz", points[points[:, 0] >= 2])
    status, output, _ = run("reconstruct", "west.npy", "east.xyz", "--merge", "--format", "obj", "--json")
    assert (status, json.loads(output)["points"], list(Path("out").iterdir())) == (0, 8000, [Path("out/merged.obj")])
    assert size_of(trimesh.load_mesh("out/merged.obj")) == pytest.approx(room.size, abs=0.1)


def test_a_textured_obj_comes_with_its_files_and_spares_the_inputs(run, room):
    points = room.points[:3000]
    np.savez("a.npz", points=points, colors=np.where(points[:, :1] > 1.8, (255, 0, 0), (0, 0, 255)))
    Path("b.mtl").hardlink_to("a.npz")
    for scan, out, cause in [("a.npz", "b.obj", "is an input"), ("a.npz", "b.ply", "can hold a texture")]:
        status, _, errors = run("reconstruct", scan, "-o", out, "--texture")
        assert status and cause in errors
    status, output, _ = run("reconstruct", "a.npz", "-o", "out/a.obj", "--texture", "--faces", "1000", "--json")
    files = {Path(json.loads(output)[name]) for name in ("mesh", "material", "texture")}
    assert status == 0 and files == set(Path("out").iterdir())
    mesh = trimesh.load_mesh("out/a.obj")
    assert np.mean((mesh.visual.to_color().vertex_colors[:, 0] > 127) == (mesh.vertices[:, 0] > 1.8)) > 0.95


def test_every_output_of_a_georeferenced_y_up_scan_with_strays(run, room):
    def placed(points):
        return np.asarray(points)[..., [0, 2, 1]] * (1, 1, -1) + FAR

    points = np.vstack([room.points[:8000], room.points[:500], [[np.nan] * 3, [3000, 0, 0], [0, 0, -5000]]])
    np.savez("a.npz", points=placed(points), colors=np.where(points[:, :1] > 1.8, (255, 0, 0), (0, 0, 255)))
    extras = ["--preview", "--occupancy", "--slice", "0.45", "--spacing", "0.05", "--faces", "3000", "--confidence"]
    extras += ["--map"]
    status, output, errors = run("reconstruct", "a.npz", "-o", "out/a.glb", *extras)
    assert (status, errors) == (0, "")
    assert {Path(line.split()[0]) for line in output.splitlines()} == set(Path("out").iterdir())

    mesh = trimesh.load_mesh("out/a.glb")
    assert 2800 < len(mesh.faces) <= 3000 and b"_CONFIDENCE" in Path("out/a.glb").read_bytes()
    assert np.median(KDTree(placed(room.surface)).query(mesh.triangles_center)[0]) < 0.025
    assert (
        np.mean((read_mesh("out/a.glb").visual.vertex_colors[:, 0] == 255) == (mesh.vertices[:, 0] - FAR[0] > 1.8))
        > 0.95
    )
    assert np.mean(np.array(Image.open("out/a.png")) < 255) > 0.25

    for name, layers in (("occupancy", 2.4 / 0.05), ("slice", 1)):
        grid = np.load(f"out/a.{name}.npz")
        assert layers <= grid["probabilities"].shape[1] < 1.3 * layers
        cupboard, air = np.rint((placed([(1, 2, 0.45), (2.8, 2.2, 0.45)]) - grid["origin"]) / 0.05).astype(int)
        cupboard[1] = air[1] = min(air[1], layers - 1)
        assert grid["probabilities"][*cupboard] > 0.5 > grid["probabilities"][*air]
    plan = np.array(Image.open("out/a.slice.png"))
    height, width = plan.shape
    assert plan[int(0.35 * height), int(0.3 * width)] < 128 < plan[int(0.65 * height), int(0.3 * width)]  # not mirrored
    assert np.mean(np.array(Image.open("out/a.pgm")) == 254) == pytest.approx(0.75, abs=0.1)


def test_confidence_is_a_probability_for_each_vertex(run, room):
    np.savez("scan.npz", points=room.points[:8000], normals=room.normals[:8000])
    assert run("reconstruct", "scan.npz", "--watertight", "--confidence", "--voxel-size", "0.12")[0] == 0
    vertices = PlyData.read("out/scan.ply")["vertex"]
    above, on = vertices["confidence"][vertices["z"] > 2.47], vertices["confidence"][abs(vertices["z"] - 2.4) < 0.02]
    assert 0 <= np.median(above) < np.median(on) - 0.3 and 0.5 < np.median(on) <= 1  # its back was not seen


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal():
    program = (
        "import time; from sparse_convonet.cli.terminal import log, working\n"
        "with working('[b]scan'): log.info('meshing'); time.sleep(0.3)"
    )
    screen, terminal = os.openpty()
    subprocess.run([sys.executable, "-c", program], stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"[b]scan: meshing" in os.read(screen, 10_000)
    os.close(screen), os.close(terminal)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reconstruct missing.ply", "missing.ply: No such file"),
        ("reconstruct *.las", "*.las: No such file"),
        ("reconstruct scan.ply -o scan.ply", "is an input"),
        ("reconstruct scan.ply -o .", "is an input"),
        ("reconstruct scan.ply -o mesh.xyz", "unknown extension"),
        ("reconstruct scan.ply -o scan.ply/mesh.ply", "cannot write"),
        ("reconstruct scan.ply scan.ply -o mesh.ply", "must be a folder"),
        ("reconstruct scan.ply --checkpoint scan.ply", "not a sparse-convonet checkpoint"),
        ("reconstruct scan.ply --device abacus", "device 'abacus'"),
        ("reconstruct scan.ply --max-memory lots", "such as 4GB"),
        ("reconstruct scan.ply --max-memory 1MB", "GB of memory"),
        ("reconstruct scan.ply --voxel 3", "--voxel-size"),
        ("reconstruct scan.ply --voxel-size 500", "does not suit"),
        ("reconstruct scan.ply missing.ply --merge", "missing.ply: No such file"),
        ("reconstruct scan.ply -o new/../scan.ply", "is an input"),
        ("reconstruct scan.ply -o a.stl --confidence", "can hold a confidence"),
        ("reconstruct scan.ply -o a.stl --format glb", "for a folder"),
        ("reconstruct scan.ply a.npy a.slice.npy --preview --slice 1", "written twice"),
        ("reconstruct scan.ply --occupancy --spacing 0", "not a length"),
        ("reconstruct scan.ply --map --map-height nan", "not a length"),
        ("reconstruct scan.ply --map-unit 0.001", "go with --map"),
        ("reconstruct scan.ply --preview a.png", "takes no file name"),
        ("reconstruct scan.ply --faces 0", "--faces"),
        ("train trainig.steps=3", "did you mean 'training'"),
        ("train --minutes 0", "training.minutes"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, command, message):
    before = Path("scan.ply").read_bytes()
    status, output, errors = run(*command.split())
    assert status != 0 and output == "" and message in errors and errors.count("\n") == 1
    assert list(Path().iterdir()) == [Path("scan.ply")] and Path("scan.ply").read_bytes() == before


def test_the_viewer_is_checked_before_the_work(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    status, _, errors = run("reconstruct", "scan.ply", "--show")
    assert status == 1 and "pip install open3d" in errors and not Path("out").exists()


def test_a_full_gpu_gets_one_line(run, monkeypatch):
    monkeypatch.setattr("sparse_convonet.reconstruction.pipeline.prepare", Mock(side_effect=torch.OutOfMemoryError))
    status, _, errors = run("reconstruct", "scan.ply")
    assert status == 1 and "--device cpu" in errors and errors.count("\n") == 1


def test_info_and_the_version_need_no_torch(run):
    program = "import atexit, os, sys; atexit.register(lambda: 'torch' in sys.modules and os._exit(9))\n"
    program += "from sparse_convonet.cli import main; main()"
    output = subprocess.check_output([sys.executable, "-c", program, "info", "scan.ply", "--json"])
    facts = json.loads(output)
    assert facts["points"] == 8000 and 0.4 < facts["memory_gb"] < 1 and facts["seconds"] > 0
    assert (facts["up"], facts["sides"]) == ([0, 0, 1], "guessed")
    output = subprocess.check_output([sys.executable, "-c", program, "--version"], text=True)
    assert output == f"sparse-convonet {version('sparse-convonet')}\n"


def test_up_as_a_vector_and_a_flipped_side(run, room):
    np.savez("a.npz", points=room.points[:2000], normals=room.normals[:2000])
    facts = json.loads(run("reconstruct", "a.npz", "--up", "-3,0,4", "--flip", "--json")[1])
    assert (facts["up"], facts["sides"]) == ([-0.6, 0, 0.8], "given")
    assert trimesh.load_mesh(facts["mesh"]).apply_translation(-room.size / 2).volume > 0  # its walls face outwards
    status, _, errors = run("reconstruct", "a.npz", "--up", "0,0,0")
    assert status == 2 and "--up" in errors and errors.count("\n") == 1


def test_info_says_why_a_scan_would_be_refused(run):
    status, output, _ = run("info", "scan.ply", "--json", "--max-memory", "100MB")
    assert status == 0 and "GB of memory" in json.loads(output)["problem"]


@pytest.mark.threaded
def test_scans_side_by_side_give_the_meshes_that_they_give_alone(run, room, monkeypatch):
    np.save("b.npy", room.points[8000:13_000].astype("f8"))
    monkeypatch.setattr("sparse_convonet.cli.jobs.share_out", lambda *_: (2, None))
    threads = torch.get_num_threads()
    status, output, _ = run("reconstruct", "scan.ply", "b.npy", "-o", "both", "--json")
    assert (status, [json.loads(line)["scan"] for line in output.splitlines()]) == (0, ["scan.ply", "b.npy"])
    assert torch.get_num_threads() == threads
    monkeypatch.setattr("sparse_convonet.cli.jobs.share_out", lambda *_: (1, None))
    run("reconstruct", "b.npy")
    together, alone = (trimesh.load_mesh(f"{folder}/b.ply", process=False) for folder in ("both", "out"))
    assert np.quantile(KDTree(alone.vertices).query(together.vertices)[0], 0.99) < 1e-4


def test_kernels_say_that_they_compile_and_are_cached_when_their_folder_cannot_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # in the way, even of root
    module = "from sparse_convonet.compiling import kernel\ndef one(): return 1\none.__module__ = 'sparse_convonet.x'"
    (tmp_path / "x.py").write_text(
        f"{module}\nkernel()(one)()\nprint(sum(two.stats.cache_hits.values()) if (two := kernel()(one))() else 0)"
    )
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | {
        "XDG_CACHE_HOME": tmp_path / "home"
    }
    result = subprocess.run([sys.executable, tmp_path / "x.py"], env=environment, capture_output=True, text=True)
    assert result.stdout == "1\n" and result.stderr.count("compiling kernels") == 1


def test_the_demo_reconstructs_a_generated_room(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/reconstruct_scannet.py"], cwd=tmp_path, check=True)
    assert trimesh.load_mesh(tmp_path / "out/demo_room.ply").area > 30


def test_a_killed_training_run_resumes(tmp_path, tiny_settings):
    settings = [*tiny_settings, "training.save_every_seconds=0", "training.validate_every=2", "--steps", "20"]
    command = [sys.executable, ROOT / "tools/train_rooms.py", "--cfg", ROOT / "configs/sparse_vol.yaml", *settings]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as first:
        next(line for line in first.stdout if line.startswith("step 4"))
        first.kill()
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert "resuming after step" in lines[0] and lines[-2].startswith("step 20")
    assert load_model(tmp_path / lines[-1]).config.width == 16
