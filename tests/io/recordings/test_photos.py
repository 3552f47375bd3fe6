"""Textures from a recording's photos."""

from dataclasses import replace

import filming
import numpy as np
import trimesh
from filming import CHEST, ROOM
from PIL import Image

from sparse_convonet import read_cloud
from sparse_convonet.io.appearance import texture_of
from sparse_convonet.reconstruction.colouring import texture, textured


def stripes(points):
    """Finer than the depth images' pixels, on a grey room and a red chest."""
    base = np.where(filming.outside(points, CHEST)[..., None] < 1e-3, (200, 50, 50), (130, 130, 130))
    return (base + 40 * np.sin(points.sum(axis=-1, keepdims=True) * 2 * np.pi / 0.09)).astype(np.uint8)


def test_photos_give_detail_where_they_see_at_one_exposure(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(filming, "paint", stripes)
    monkeypatch.setattr(texture, "ROOM_TEXELS", 3e5)
    filming.scanner_app(tmp_path, poses := filming.walk(7))
    for number, exposure in ((0, 1.1), (2, 0.8), (4, 1.1)):
        picture = (filming.film(poses[number], zoom=4)[1] * exposure).clip(0, 255).astype(np.uint8)
        Image.fromarray(picture).save(tmp_path / f"frame_{number:05}.jpg", quality=95)
    cloud = read_cloud(tmp_path)
    (tmp_path / "frame_00006.jpg").write_bytes(b"damaged")
    plain = np.where(filming.outside(cloud.points, CHEST)[:, None] < 0.01, (200, 50, 50), 130).astype(np.uint8)
    room = trimesh.creation.box(bounds=ROOM)
    room.invert()
    mesh = room + trimesh.creation.box(bounds=CHEST)
    mesh = textured(mesh, mesh.subdivide_to_size(0.15), replace(cloud, colours=plain))

    def shown(places):
        triangles = mesh.triangles
        weights = [trimesh.triangles.points_to_barycentric(t[None].repeat(len(places), 0), places) for t in triangles]
        gaps = [np.linalg.norm(w.clip(0) @ t - places, axis=1) for w, t in zip(weights, triangles, strict=True)]
        faces = np.argmin(gaps, axis=0)
        uv = np.einsum("sc,scd->sd", np.array(weights)[faces, range(len(places))], mesh.visual.uv[mesh.faces[faces]])
        return texture_of(mesh).at(uv).astype(int)  # filtered, as in a viewer: trimesh reads up to a texel aside

    y, z = np.random.default_rng(0).random((2, 300))
    seen, hidden = np.c_[0 * y, 0.9 + 0.6 * y, 0.1 + 0.6 * z], np.c_[0.05 + 0.2 * z, 0.32 + 0.1 * y, 0 * y]
    assert abs(shown(seen) - stripes(seen)).mean() < 9  # the points alone: 25
    assert abs(shown(hidden) - 130).max() < 15
    assert "leaves out 1 of 4 photos" in caplog.text
