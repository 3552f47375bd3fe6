"""The memory budget, against what Python and numpy really allocate."""

import io
import subprocess
import sys
import tracemalloc

import laspy
import numpy as np
import pypcd4
import pytest
import trimesh
from plyfile import PlyData, PlyElement

from sparse_convonet import Cloud, InputError, budget, preview, read_cloud, reconstruct, write_mesh
from sparse_convonet.io import MESH_SUFFIXES, normals, up_of
from sparse_convonet.io.formats import las
from sparse_convonet.io.writers import rows
from sparse_convonet.models import build_model
from sparse_convonet.reconstruction import encode_scan, mesh_field, occupancy_grid
from sparse_convonet.reconstruction.colouring import vertices
from sparse_convonet.training import Config

SLACK = 100_000  # bytes
BALL = trimesh.creation.icosphere(5)
POINTS, COLOURS = np.array(BALL.vertices), np.rint(127 + 100 * BALL.vertices).astype(np.uint8)
TABLE = np.hstack([POINTS, COLOURS])
GRID = f"ncols 3\nnrows {len(POINTS)}\nxllcorner 0\nyllcorner 0\ncellsize 1"
PTX = f"2\n{len(POINTS) // 2}\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 1 1"


def ball():
    return trimesh.Trimesh(POINTS, np.array(BALL.faces), vertex_colors=COLOURS, process=False)


def write_las(path):
    data = laspy.create(point_format=2)
    data.xyz, data.red = POINTS, COLOURS[:, 0]
    data.write(path)


def write_ply(path, **options):
    PlyData([PlyElement.describe(np.rec.fromarrays(TABLE.T, names="x,y,z,r,g,b"), "vertex")], **options).write(path)


WRITERS = {
    "a.ply": write_ply,
    "text.ply": lambda path: write_ply(path, text=True),
    "a.pcd": lambda path: pypcd4.PointCloud.from_xyz_points(POINTS).save(path),
    "a.laz": write_las,
    "a.xyz": lambda path: np.savetxt(path, TABLE, "%g", header="x y z r g b"),
    "a.ptx": lambda path: np.savetxt(path, TABLE, "%g", header=PTX, comments=""),
    "a.asc": lambda path: np.savetxt(path, POINTS, header=GRID, comments=""),
    "a.npz": lambda path: np.savez(path, points=np.vstack([*[POINTS] * 9, [np.nan] * 3]).astype("f4")),
    **{f"mesh{suffix}": lambda path: ball().export(path) for suffix in (".ply", ".stl", ".glb")},
    **{f"mesh{suffix}": lambda path: trimesh.creation.icosphere(4).export(path) for suffix in (".obj", ".off")},
}


def peak_within(allowed, step):
    """The most bytes that a step holds under a budget, whether or not it is refused."""
    tracemalloc.start()
    try:
        with budget.within(allowed):
            step()
        return tracemalloc.get_traced_memory()[1]
    except InputError as error:
        assert "GB of memory" in str(error)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def holds(monkeypatch):
    """Checks that a step stays within budgets below its need, and that it is not refused a generous one."""
    monkeypatch.setattr(budget, "held_memory", lambda: tracemalloc.get_traced_memory()[0])
    monkeypatch.setattr(budget, "SLACK", SLACK)
    monkeypatch.setattr(las, "CHUNK", 1024)

    def check(step):
        step()  # imports and caches
        need, buffers = peak_within(None, step), peak_within(1, step)
        for allowed in (0.5 * need, 0.9 * need):
            assert peak_within(allowed, step) <= max(allowed, buffers) + SLACK
        with budget.within(2.5 * need + SLACK):
            step()

    return check


@pytest.mark.parametrize("name", WRITERS)
def test_reading_keeps_to_the_budget(tmp_path, holds, name):
    WRITERS[name](tmp_path / name)
    holds(lambda: read_cloud(tmp_path / name, samples=0))


def test_colouring_keeps_to_the_budget_and_takes_a_large_mesh_in_boxes(holds, monkeypatch):
    cloud = Cloud(POINTS, colours=COLOURS)[::5]

    def step():
        vertices.measured_colours(POINTS, np.asarray(BALL.faces), cloud)

    holds(step)
    whole = peak_within(None, step)
    monkeypatch.setattr(vertices, "BOX", 1500)
    monkeypatch.setattr(vertices, "MARGIN", 4)
    monkeypatch.setattr(normals, "PART", 256)
    assert peak_within(None, step) < whole / 2


def test_writing_a_glb_keeps_to_the_budget(tmp_path, holds):
    meshes = [ball() for _ in range(6)]
    holds(lambda: write_mesh(meshes.pop(), tmp_path / "a.glb", up="z"))


@pytest.mark.parametrize("suffix", sorted({*MESH_SUFFIXES} - {".glb"}))
def test_the_other_writers_never_copy_the_mesh(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(rows, "PART", 256)
    mesh = ball()
    peak = peak_within(None, lambda: write_mesh(mesh, tmp_path / f"a{suffix}"))
    assert peak - io.DEFAULT_BUFFER_SIZE < mesh.vertices.nbytes


def test_every_option_is_refused_before_it_overruns(room, monkeypatch):
    field = encode_scan(points := room.points[:3000])
    mesh = mesh_field(field, points)
    monkeypatch.setattr(budget, "held_memory", lambda: 0)
    for step, words in [
        (lambda: mesh_field(field, points, faces=100), "simplifying"),
        (lambda: preview.render(mesh), "picture"),
        (lambda: occupancy_grid(field, mesh), "occupancy"),
        (lambda: up_of(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)), "up axis"),
    ]:
        with budget.within(budget.SLACK + 500_000), pytest.raises(InputError, match=f"{words}.* GB of memory"):
            step()


def test_the_program_is_no_larger_than_plans_assume():
    program = """
import sys
import sparse_convonet as scn
from sparse_convonet import budget, machine, reconstruction

scn.load_model(device="cpu")
assert machine.held_memory() < budget.BASE
assert "sympy" not in sys.modules  # torch's compiler brings it, and a slow start
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_dense_volume_counts(room, cpu_build):
    with pytest.raises(InputError, match=r"this model and scan need 0\.9\d GB"):
        reconstruct(room.points[:3000], build_model(Config.load("dense_grid64").model), up="z", max_memory=7e8)


def test_reconstruct_reads_a_path_under_its_budget(tmp_path):
    write_ply(tmp_path / "a.ply")
    with pytest.raises(InputError, match=r"a\.ply: reading it needs .* and 0\.001 GB are allowed"):
        reconstruct(tmp_path / "a.ply", max_memory=1e6)


def test_without_a_budget_what_is_free_counts(monkeypatch):
    monkeypatch.setattr(budget, "free_memory", lambda: 10**9)
    budget.reserve(5e8, "this")
    with pytest.raises(InputError, match="that needs"):
        budget.reserve(2e9, "that")
