"""The commands, as users run them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

from sparse_convonet import cli, load_model

ROOT = Path(__file__).parents[1]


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


def test_reconstruct_writes_the_mesh_that_it_reports(run, room):
    status, output, errors = run("reconstruct", "scan.ply", "--json", "--voxel-size", "0.08", "--max-memory", "4GB")
    result = json.loads(output)
    assert (status, errors, Path(result["mesh"]), result["voxel_size"]) == (0, "", Path("out/scan.ply"), 0.08)
    mesh = trimesh.load_mesh(result["mesh"])
    assert len(mesh.faces) == result["faces"] and mesh.extents == pytest.approx(room.size, abs=0.15)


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


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reconstruct missing.ply", "missing.ply: No such file"),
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
        ("train trainig.steps=3", "did you mean 'training'"),
        ("train --minutes 0", "training.minutes"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, command, message):
    before = Path("scan.ply").read_bytes()
    status, output, errors = run(*command.split())
    assert status != 0 and output == "" and message in errors and errors.count("\n") == 1
    assert list(Path().iterdir()) == [Path("scan.ply")] and Path("scan.ply").read_bytes() == before


def test_info_needs_no_torch(run):
    program = "import sys; sys.modules['torch'] = None; from sparse_convonet.cli import main; main()"
    output = subprocess.check_output([sys.executable, "-c", program, "info", "scan.ply", "--json"])
    assert json.loads(output)["points"] == 8000


def test_the_demo_reconstructs_a_generated_room(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/reconstruct_scannet.py"], cwd=tmp_path, check=True)
    assert trimesh.load_mesh(tmp_path / "out/demo_room.ply").area > 30


def test_a_killed_training_run_resumes(tmp_path, tiny_settings):
    settings = [*tiny_settings, "training.save_every_seconds=0", "training.validate_every=2", "--steps", "40"]
    command = [sys.executable, ROOT / "tools/train_rooms.py", "--cfg", ROOT / "configs/sparse_vol.yaml", *settings]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as first:
        next(line for line in first.stdout if line.startswith("step 4"))
        first.kill()
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert "resuming after step" in lines[0] and lines[-2].startswith("step 40")
    assert load_model(tmp_path / lines[-1]).config.width == 16
