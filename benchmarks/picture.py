"""A picture of a generated room's points, Poisson's mesh and ours. python benchmarks/picture.py [OUT.png]"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import poisson
import trimesh
from PIL import Image, ImageDraw, ImageFont

import sparse_convonet as scn
from sparse_convonet import preview
from sparse_convonet.data import generate_room, handheld

SEED, POINTS, NOISE = 11, 150_000, 0.01
PANEL = 760, 600


def scan():
    """The points of a room that no model has trained on, and their directions to the sensor."""
    rng = np.random.default_rng(SEED)
    room = generate_room(rng)
    hits = handheld(rng, room, 1_000_000)
    hits = hits[np.flatnonzero(room.contains(hits.surface, 0.1))[:POINTS]]
    return hits.surface + rng.normal(0, NOISE, hits.surface.shape), hits.directions


def peer(points, directions):
    with tempfile.TemporaryDirectory() as folder:
        trimesh.PointCloud(points).export(f"{folder}/scan.ply")
        np.save(f"{folder}/sides.npy", directions)
        poisson.main(f"{folder}/scan.ply", f"{folder}/mesh.ply", f"{folder}/sides.npy")
        return trimesh.load_mesh(f"{folder}/mesh.ply")


def dots(points, size=0.012):
    """A small grey tetrahedron for each point."""
    corners, sides = size * (np.eye(4, 3) - 0.25), np.array([[0, 1, 2], [0, 3, 1], [1, 3, 2], [2, 3, 0]])
    vertices, faces = points[:, None] + corners, 4 * np.arange(len(points))[:, None, None] + sides
    return trimesh.Trimesh(vertices.reshape(-1, 3), faces.reshape(-1, 3), vertex_colors=[90, 95, 110], process=False)


def main(out="docs/room.png"):
    points, directions = scan()
    ours = scn.reconstruct(points)
    panels = {
        f"{len(points):,} bare points": dots(points),
        "Poisson, told the sensor's side": peer(points, directions),
        "sparse-convonet, from the points alone": ours,
    }
    camera = preview.Camera.framing(ours, "z")
    image = Image.fromarray(np.hstack([preview.render(mesh, camera, size=PANEL) for mesh in panels.values()]))
    image = image.crop((0, 0, image.width, PANEL[1] + 50))
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, PANEL[1], image.width, image.height), "white")
    for number, title in enumerate(panels):
        pen.text(((number + 0.5) * PANEL[0], PANEL[1] + 22), title, "black", ImageFont.load_default(32), "mm")
    image.quantize(128).save(Path(out), optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
