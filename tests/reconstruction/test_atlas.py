"""Unwrapping, checked by matplotlib's polygons on meshes that are hard to lay flat."""

import numpy as np
import pytest
import trimesh
from matplotlib.path import Path

from sparse_convonet.reconstruction.colouring.atlas import Atlas

TEXEL = 0.02


def ramp():
    """Three turns of a gentle spiral: all its normals agree, and laid flat it covers itself."""
    angles, radii = np.meshgrid(np.linspace(0, 6 * np.pi, 90), [0.5, 1], indexing="ij")
    vertices = np.stack([radii * np.cos(angles), radii * np.sin(angles), 0.01 * angles], axis=2).reshape(-1, 3)
    return vertices, (2 * np.arange(89)[:, None, None] + [[0, 1, 2], [1, 3, 2]]).reshape(-1, 3)


def crumpled():
    ball = trimesh.creation.icosphere(3)
    return ball.vertices + np.random.default_rng(0).normal(0, 0.06, ball.vertices.shape), ball.faces


def soup():
    """Edges of many faces, in either direction, and vertices that coincide."""
    rng = np.random.default_rng(0)
    return rng.integers(0, 3, (12, 3)) * [0.3, 0.3, 0.03], rng.random((150, 12)).argsort(axis=1)[:, :3]


def torus():
    mesh = trimesh.creation.torus(1, 0.3, 24, 12)
    return mesh.vertices + np.array([665171, 5648340, 233]), mesh.faces


@pytest.mark.parametrize("shape", [ramp, crumpled, soup, torus])
def test_every_face_has_texels_of_its_own(shape):
    vertices, faces = map(np.array, shape())
    atlas = Atlas.unwrap(vertices, faces, TEXEL)
    originals, uv, renumbered = atlas.split(faces)
    np.testing.assert_array_equal(originals[renumbered], faces)
    assert ((uv > 0) & (uv < 1)).all()

    corners = (uv * atlas.size)[renumbered]
    centres = np.indices(atlas.size).reshape(2, -1).T + 0.5
    layers = sum(Path(triangle).contains_points(centres).astype(int) for triangle in corners)
    assert (layers > 1).sum() < 1e-3 * layers.sum()  # a sliver may have lain between the texels when it was checked
    wanted = trimesh.triangles.area(vertices[faces]) / TEXEL**2
    given = np.linalg.det(corners[:, 1:] - corners[:, :1]) / 2
    assert (given > 0.29 * wanted - 0.1).all() and given.sum() == pytest.approx(wanted.sum(), rel=0.2)


def test_a_smooth_shape_has_few_seams_and_fills_its_picture():
    ball = trimesh.creation.icosphere(4)
    atlas = Atlas.unwrap(np.array(ball.vertices), np.array(ball.faces), TEXEL)
    assert len(atlas.split(ball.faces)[0]) < 1.25 * len(ball.vertices)
    assert ball.area / TEXEL**2 > 0.45 * np.prod(atlas.size)


@pytest.mark.parametrize("splits", [0, 4])
def test_a_tunnel_fits_a_gpu(splits):
    tunnel = trimesh.creation.box([1000, 0.2, 0.2])
    for _ in range(splits):
        tunnel = tunnel.subdivide()
    assert max(Atlas.unwrap(np.array(tunnel.vertices), np.array(tunnel.faces), TEXEL).size) <= 8192
