"""Pictures of meshes."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from sparse_convonet.io import upright
from sparse_convonet.preview import Camera, render
from sparse_convonet.preview.raster import rasterise

SIZE = (160, 120)


def sealed_room(kind="sheet"):
    """Grey walls, floor and ceiling around a red chest."""
    inside, chest = (
        trimesh.creation.box((5, 4, 2.5)),
        trimesh.creation.box(bounds=[(-0.6, -0.5, -1.25), (0.6, 0.5, -0.5)]),
    )
    if kind != "inside out":
        inside.invert()
    parts = [chest, inside, *([trimesh.creation.box((5.3, 4.3, 2.8))] if kind == "solid" else [])]
    for part in parts:
        part.visual.vertex_colors = (255, 0, 0, 255) if part is chest else (200, 200, 200, 255)
    return trimesh.util.concatenate(parts)


def red(image):
    return (image[..., 0] > 80) & (image[..., 1] < 30)


@pytest.mark.parametrize("kind", ["sheet", "solid", "inside out"])
@pytest.mark.parametrize("up", ["z", "y"])
def test_nothing_hides_the_furniture_of_a_sealed_room(kind, up):
    mesh = sealed_room(kind)
    mesh.vertices = mesh.vertices @ upright(up) + (665171, 5648340, 233)
    camera = Camera.framing(mesh, up if kind != "sheet" else None)
    image, chest = (render(shown, camera, size=SIZE) for shown in (mesh, mesh.submesh([range(12)])[0]))
    assert image.shape == (120, 160, 3) and image.dtype == np.uint8 and camera.axes[2] == pytest.approx(upright(up)[2])
    assert red(chest).mean() > 0.02 and red(image)[red(chest)].mean() > 0.95
    assert len(np.unique(chest[red(chest)][:, 0] // 16)) >= 3  # its three sides differ in shade


def test_a_room_whose_floor_was_not_seen_is_opened_too():
    mesh = sealed_room()
    mesh.update_faces(mesh.triangles_center[:, 2] > -1.2)
    assert red(render(mesh, Camera.framing(mesh, "z"), size=SIZE)).mean() > 0.02


def test_a_far_crumb_changes_nothing_and_no_mesh_is_blank():
    mesh, crumb = sealed_room(), trimesh.creation.box((0.2, 0.2, 0.2)).apply_translation((3000, 0, 0))
    alone, both = (render(shown, size=SIZE, colours=False) for shown in (mesh, mesh + crumb))
    assert np.mean(both < 255) == pytest.approx(np.mean(alone < 255), rel=0.05) and np.mean(alone < 255) > 0.3
    assert (render(trimesh.Trimesh(), size=SIZE) == 255).all()


@given(seed=st.integers(0, 1000))
def test_the_nearest_triangle_is_drawn(seed):
    corners, faces = np.random.default_rng(seed).uniform(-10, 30, (15, 5)), np.arange(15).reshape(5, 3)
    shown, _ = rasterise(corners, faces, np.inf, np.inf, np.zeros(20), 16)
    pixels = np.stack([*np.meshgrid(np.arange(20), np.arange(16)), np.ones((16, 20))], axis=-1)
    weights = np.array([pixels @ np.linalg.inv(np.c_[corners[face, :2], np.ones(3)]) for face in faces])
    nearness = np.where((weights >= 0).all(axis=-1), np.einsum("fhwc,fc->fhw", weights, corners[faces, 2]), -np.inf)
    np.testing.assert_array_equal(shown, np.where(np.isfinite(nearness).any(axis=0), nearness.argmax(axis=0), -1))
