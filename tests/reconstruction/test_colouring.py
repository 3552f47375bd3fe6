"""Vertex colours and textures, on meshes and clouds whose true colours are known."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sparse_convonet import Cloud, InputError, preview, reconstruct
from sparse_convonet.reconstruction.colouring import coloured, textured, vertices

RED, BLUE = np.uint8([220, 30, 30]), np.uint8([30, 30, 220])


def sheet(cells, height=0.0, facing=1):
    """The unit square."""
    x, y = np.indices((cells + 1, cells + 1)).reshape(2, -1)
    first = np.flatnonzero((x < cells) & (y < cells))[:, None, None]
    faces = (first + np.array([[0, cells + 1, 1], [1, cells + 1, cells + 2]])).reshape(-1, 3)
    return trimesh.Trimesh(np.c_[x / cells, y / cells, 0 * x + height], faces[:, ::facing], process=False)


def scan(count, paint, noise=0):
    rng = np.random.default_rng(0)
    points = rng.random((count, 3)) * [1, 1, 0]
    return Cloud(points, colours=(paint(points) + rng.normal(0, noise, points.shape)).clip(0, 255).astype(np.uint8))


def halves(points):
    return np.where(points[:, :1] > 0.51, RED, BLUE)


def waves(points):
    return 128 + 100 * np.sin(points * [9, 7, 5] + 1)


def colours_of(mesh, cloud, full=None):
    return coloured(mesh, mesh if full is None else full, cloud).visual.vertex_colors[:, :3].astype(int)


def texture_samples(mesh):
    """Places on a textured mesh, and what trimesh reads there."""
    places, faces = mesh.sample(2000, return_index=True, seed=0)
    weights = trimesh.triangles.points_to_barycentric(mesh.triangles[faces], places)
    uv = np.einsum("sc,scd->sd", weights, mesh.visual.uv[mesh.faces[faces]])
    return places, mesh.visual.material.to_color(uv)[:, :3].astype(int)


@pytest.mark.parametrize("count", [1000, 10_000])
def test_noise_is_averaged_and_an_edge_stays_sharp(count):
    mesh = sheet(40)
    errors = abs(colours_of(mesh, scan(count, halves, noise=12)) - halves(mesh.vertices))
    away = abs(mesh.vertices[:, 0] - 0.51) / max(1 / 40, count**-0.5)  # in edges, or in the points' spacing
    assert errors[away > 2].mean() < 3.5  # of the nearest point: 9.6
    assert errors[(away > 1) & (away < 2)].mean() < 12


def test_a_line_as_thin_as_an_edge_survives():
    mesh, cloud = sheet(40), scan(10_000, lambda points: np.where(abs(points[:, :1] - 0.5) < 0.0125, RED, BLUE))
    assert abs(colours_of(mesh, cloud) - np.where(mesh.vertices[:, :1] == 0.5, RED, BLUE)).max() < 5


@pytest.mark.parametrize(("full", "noise"), [(None, 0), (sheet(80), 0), (None, 25)])
def test_large_faces_take_the_mean_of_fine_stripes(full, noise):
    cloud = scan(20_000, lambda points: np.where(points[:, :1] * 16 % 1 < 0.5, RED, BLUE), noise)
    mesh = sheet(4)
    inner = abs(mesh.vertices[:, 0] - 0.5) < 0.4
    assert abs(colours_of(mesh, cloud, full)[inner] - [125, 30, 125]).max() < 15


@pytest.mark.parametrize("told", ["normals", "sensors", "unoriented", "nothing"])
@settings(max_examples=3)
@given(seed=st.integers(0, 999))
def test_nothing_bleeds_through_a_thin_wall(told, seed):
    """Its sides are meshed unlike each other. Where the scan tells the sides, its noise crosses the wall."""
    rng, noise = np.random.default_rng(seed), {"sensors": 0.01, "normals": 0.003}.get(told, 0.0007)
    side = np.where(np.arange(3000) < 2700, 1, -1)[:, None]
    points = np.c_[rng.random((3000, 2)), 0.005 * side + rng.normal(0, noise, side.shape)]
    turn, shift = Rotation.random(rng=rng).as_matrix(), rng.normal(0, 1e5, 3)
    up, points = turn[:, 2], points @ turn.T + shift
    hints = {
        "normals": {"normals": side * up},
        "sensors": {"sensors": shift + side * up},
        "unoriented": {"normals": rng.choice([-1, 1], side.shape) * up},
        "nothing": {},
    }
    cloud = Cloud(points, colours=np.where(side > 0, RED, BLUE), **hints[told])

    def wall(front, back):
        mesh = sheet(front, 0.005) + sheet(back, -0.005, facing=-1)
        return trimesh.Trimesh(mesh.vertices @ turn.T + shift, mesh.faces, process=False)

    def truth(places):
        return np.where(((places - shift) @ up)[:, None] > 0, RED, BLUE)

    full, simple = wall(20, 17), wall(3, 2)
    assert (colours_of(full, cloud) == truth(full.vertices)).all()
    assert (colours_of(simple, cloud, full) == truth(simple.vertices)).all()


def test_a_mesh_that_faces_away_from_its_sensor_is_coloured_too():
    cloud = replace(scan(2000, waves), sensors=np.array([0.5, 0.5, 2]))
    assert abs(colours_of(sheet(20, facing=-1), cloud) - colours_of(sheet(20), cloud)).mean() < 1


def test_a_dense_spot_is_thinned_and_the_sparse_rest_is_not():
    sparse, mesh = scan(2000, waves), sheet(20)
    points = np.vstack([sparse.points, scan(40_000, waves).points * 0.2])
    cloud = Cloud(points, colours=waves(points).astype(np.uint8))
    colours, rest = colours_of(mesh, cloud), mesh.vertices.max(axis=1) > 0.5
    assert abs(colours - colours_of(mesh, sparse))[rest].max() <= 1
    assert abs(colours - waves(mesh.vertices))[mesh.vertices.max(axis=1) < 0.17].mean() < 5
    np.testing.assert_array_equal(colours_of(mesh, cloud[::-1]), colours)


def test_strays_count_for_nothing_and_gaps_are_filled():
    cloud = scan(3000, halves)
    kept = cloud[abs(cloud.points[:, 1] - 0.5) > 0.2]
    strays = Cloud(np.array([[0.2, 0.5, 0.3], [np.nan] * 3, [1e200, 0, 0]]), colours=np.uint8([[0, 255, 0]] * 3))
    colours = colours_of(mesh := sheet(30), Cloud.merge([kept, strays]))
    away = abs(mesh.vertices[:, 0] - 0.51) > 0.3
    assert (colours[:, 1] == 30).all() and abs(colours - halves(mesh.vertices))[away].max() < 10


def test_the_unseen_back_of_a_wall_shows_nothing_of_its_front():
    wall = trimesh.creation.box(bounds=[[0, 0, -0.02], [1, 1, 0]]).subdivide_to_size(0.025)
    back = (wall.vertices[:, 2] < -0.01) & (abs(wall.vertices[:, :2] - 0.5).max(axis=1) < 0.08)
    assert np.ptp(colours_of(wall, scan(5000, halves))[back], axis=0).max() < 5


def test_boxes_units_and_order_change_nothing(monkeypatch):
    cloud, mesh, units = scan(5000, waves, noise=10), sheet(60), np.array([1e5, 7e4, 1])
    whole = colours_of(mesh, cloud)
    monkeypatch.setattr(vertices, "BOX", 500)
    mesh.vertices /= units
    assert abs(colours_of(mesh, replace(cloud, points=cloud.points / units, units=units)[::-1]) - whole).max() <= 1


@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_a_texture_shows_the_scan_on_any_mesh(seed):
    rng = np.random.default_rng(seed)
    full, simple = (trimesh.creation.icosphere(level, 0.3) for level in (3, 2))
    stretch, shift = rng.uniform(0.5, 1.5, 3), rng.normal(0, 1e5, 3)
    for mesh in (full, simple):
        mesh.vertices = mesh.vertices * stretch + shift
    simple.vertices[simple.faces[0, 0]] = simple.vertices[simple.faces[0, 1]]  # two faces lose their area
    simple.vertex_attributes["confidence"] = simple.vertices[:, 0].copy()
    points = full.sample(5000, seed=seed)
    mesh = textured(simple, full, Cloud(points, colours=waves(points - shift).astype(np.uint8)))
    places, colours = texture_samples(mesh)
    assert abs(colours - waves(places - shift)).mean() < 4 and abs(colours - waves(places - shift)).max() < 30
    np.testing.assert_array_equal(mesh.triangles, simple.triangles)
    np.testing.assert_array_equal(mesh.vertex_attributes["confidence"], mesh.vertices[:, 0])


def test_a_texture_has_the_detail_of_the_points_however_large_the_cells():
    cloud, fine = scan(10_000, lambda points: waves(2 * points)), sheet(60)
    mesh, fine = textured(sheet(1), sheet(3), cloud), coloured(fine, fine, cloud)
    camera = preview.Camera(np.full(3, 0.5), np.eye(3), np.array([[-0.5, -0.7], [0.5, 0]]))
    ours, theirs = (preview.render(shown, camera, size=(60, 45)).astype(float) for shown in (mesh, fine))
    assert theirs.std() > 40 and 10 * np.log10(255**2 / np.mean((ours - theirs) ** 2)) > 35


def test_a_texture_needs_colours():
    with pytest.raises(InputError, match="no colours"):
        reconstruct(scan(100, waves).points, texture=True)
