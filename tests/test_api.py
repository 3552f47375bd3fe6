"""What the Python API takes, and what it leaves alone."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import trimesh

import sparse_convonet as scn
from sparse_convonet.io import to_cloud

RED = np.tile(np.uint8([200, 30, 10]), (4000, 1))


@pytest.fixture(scope="module")
def model():
    return scn.load_model()


@pytest.fixture(scope="module")
def points(room):
    return room.points[::15].astype(np.float32)


def same(one, other):
    return np.array_equal(one.vertices, other.vertices) and np.array_equal(one.faces, other.faces)


def test_every_container_of_the_same_points_gives_the_same_mesh(points, model, tmp_path):
    expected = scn.reconstruct(points, model)
    trimesh.PointCloud(points).export(tmp_path / "scan.ply")
    tensor, cloud = torch.tensor(points, requires_grad=True), trimesh.PointCloud(points)
    for scan in (points[::-1], points.tolist(), tensor, scn.Cloud(tensor), cloud, cloud.scene(), tmp_path / "scan.ply"):
        assert same(scn.reconstruct(scan, model), expected)
    assert np.array_equal(model.encode(cloud).occupancy(points), model.encode(points).occupancy(points))


def test_colours_of_any_scale_reach_the_mesh(points, model):
    mesh = scn.reconstruct(trimesh.PointCloud(points, RED), model)
    assert (mesh.visual.vertex_colors[:, :3] == RED[0]).all()
    for colours in (RED.tolist(), *(RED / 255 * white for white in (1, 255, 65535))):
        assert np.array_equal(to_cloud(scn.Cloud(points, colours=colours)).colours, RED)


def test_a_mesh_in_memory_is_sampled_like_its_file(tmp_path):
    box = trimesh.creation.box((1, 2, 3))
    box.export(tmp_path / "box.ply")
    held, stored = to_cloud(box), scn.read_cloud(tmp_path / "box.ply")
    assert (
        len(held) > 1000 and np.array_equal(held.points, stored.points) and np.array_equal(held.normals, stored.normals)
    )


def test_open3d_clouds_and_meshes(points, room):
    o3d = pytest.importorskip("open3d", exc_type=ImportError)
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    assert to_cloud(cloud).normals is None and to_cloud(cloud).colours is None
    cloud.normals, cloud.colors = map(o3d.utility.Vector3dVector, (room.normals[::15], RED / 255))
    for ours in map(to_cloud, (cloud, o3d.t.geometry.PointCloud.from_legacy(cloud))):
        assert np.array_equal(ours.points, points) and np.array_equal(ours.colours, RED)
        assert ours.normals == pytest.approx(room.normals[::15], abs=1e-6)
    ball = to_cloud(o3d.geometry.TriangleMesh.create_sphere())
    assert len(ball) > 100_000 and (ball.points * ball.normals).sum(1) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    "scan",
    [None, {"x": 1}, [[1, 2, 3], [4, 5]], "no such.ply", trimesh.Trimesh(), scn.Cloud(np.eye(3), colours=RED)],
)
def test_what_is_no_scan_is_refused(scan, model):
    with pytest.raises(scn.InputError):
        scn.reconstruct(scan, model)


@pytest.mark.threaded
def test_another_process_gets_the_same_mesh_and_keeps_its_global_state(points, model, tmp_path):
    program = """
import gc, logging, os, random, sys, numpy as np, torch

def state():
    seeds = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    modes = torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled(), np.geterr(), gc.isenabled()
    return seeds, modes, dict(os.environ), logging.root.level, logging.root.handlers[:], sys.excepthook, sys.path[:]

before = state()
import sparse_convonet as scn
scn.write_mesh(scn.reconstruct(np.load("points.npy")), "theirs.ply")
assert state() == before
"""
    np.save(tmp_path / "points.npy", points)
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    scn.write_mesh(scn.reconstruct(points, model), tmp_path / "ours.ply")
    assert (tmp_path / "ours.ply").read_bytes() == (tmp_path / "theirs.ply").read_bytes()
