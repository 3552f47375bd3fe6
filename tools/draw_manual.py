"""The manual's pictures: python tools/draw_manual.py [--examples FOLDER]"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.patches import Rectangle
from PIL import Image
from trimesh import Trimesh, intersections

import sparse_convonet as scn
from sparse_convonet import preview
from sparse_convonet.data.scenes.solids import Scene, block, part
from sparse_convonet.data.sensors.scan import Rig, cells, trace, unit
from sparse_convonet.mapping import greys
from sparse_convonet.meshing import Finish
from sparse_convonet.meshing.extraction import extract_surface
from sparse_convonet.models import prepare
from sparse_convonet.preprocess.patches import fit_planes
from sparse_convonet.sparse import Points, keys
from sparse_convonet.sparse.octree import level_of
from sparse_convonet.tiling.boxes import tiles
from sparse_convonet.tiling.costs import Workload
from sparse_convonet.tiling.field import MARGIN

OUT = Path(__file__).parents[1] / "docs/pictures"
VOXEL = 0.05  # coarser than the scan supports, so that voxels can be seen
BLUE, ORANGE, CLAY = "#2b6cb0", "#dd6b20", "#d9d2c3"
WALLS = [((-1, -1, -1), (5, 4, 0)), ((-1, -1, 0), (0, 4, 2)), ((4, -1, 0), (5, 4, 2)), ((0, 3, 0), (4, 4, 2))]
DOORWAY = [((0, -0.2, 0), (2.6, 0, 2)), ((3.4, -0.2, 0), (4, 0, 2))]
TABLE = [((0.5, 1.1, 0.66), (1.7, 1.9, 0.74)), ((1, 1.4, 0), (1.2, 1.6, 0.7))]
CABINET, BALL = ((3.3, 1, 0), (4, 2, 1.3)), part((1.1, 1.5, 0.98), (0.5, 0.5, 0.5), bevel=1)
ROOM = Scene([BALL, *(block(*box) for box in (*WALLS, *DOORWAY, *TABLE, CABINET))])
WALK = [(x, y, z) for x in (0.3, 2, 2.9) for y in (0.4, 2.6) for z in (0.4, 1.7)]


def scan(eyes, spacing=0.025):
    """A cloud of the room from those viewpoints, with 5 mm of noise."""
    rng, eyes = np.random.default_rng(0), np.array(eyes, float)
    hits, _ = trace(ROOM, Rig(eyes), rng.integers(len(eyes), size=500_000), unit(rng.normal(size=(500_000, 3))))
    hits = hits[np.unique(cells(hits.surface, spacing), return_index=True)[1]]
    hits = hits.cropped(lambda xyz: (xyz[:, 1] > -0.1) & (xyz[:, 2] < 1.8))
    return scn.Cloud(hits.surface + rng.normal(0, 0.005, (len(hits), 3)), sensors=eyes[hits.views], up="z")


class Cut:
    """A plane across one axis, as a picture's (H, W, 3) places."""

    def __init__(self, axis, at, extent):
        self.axis, self.at, self.extent, self.along = axis, at, extent, np.delete(range(3), axis)
        across = np.meshgrid(np.arange(*extent[:2], 0.01), np.arange(*extent[2:], 0.01))
        self.places = np.insert(np.stack(across, -1), axis, at, -1)

    def voxels(self, grid):
        return grid.to_voxels(torch.from_numpy(self.places.reshape(-1, 3)))

    def near(self, points):
        return abs(points[:, self.axis] - self.at) < 0.02

    def dots(self, ax, points):
        ax.plot(*points[self.near(points)][:, self.along].T, ".", color="black", markersize=2)

    def image(self, ax, values, **style):
        values = np.reshape(np.asarray(values), self.places.shape[:2])
        return ax.imshow(values, origin="lower", extent=self.extent, interpolation="nearest", **style)

    def truth(self, ax):
        self.image(ax, ROOM.occupancy(self.places.reshape(-1, 3)), cmap=ListedColormap(["white", CLAY]))

    def boxes(self, ax, names, levels, size):
        """Voxels, from the name and the level of the one at each place."""
        names, used = names.reshape(self.places.shape[:2]), range(int(np.nanmin(levels)), int(np.nanmax(levels)) + 1)
        shades = ListedColormap(plt.cm.Spectral(np.linspace(0.15, 0.9, len(used))))
        bar = plt.colorbar(self.image(ax, levels, cmap=shades, vmin=used[0] - 0.5, vmax=used[-1] + 0.5), shrink=0.7)
        bar.set_ticks(used, labels=[f"{1000 * size * 2**level:.0f} mm" for level in used])
        edges = (names != names.roll(1, 0)) | (names != names.roll(1, 1))
        self.image(ax, np.where(edges, 1, np.nan), cmap=ListedColormap(["white"]), alpha=0.45)

    def section(self, ax, mesh):
        lines = intersections.mesh_plane(mesh, np.eye(3)[self.axis], np.full(3, self.at))
        ax.add_collection(LineCollection(lines[..., self.along], color=ORANGE, linewidth=2))


SIDE, PLAN = Cut(1, 1.5, (-0.4, 4.4, -0.4, 2.1)), Cut(2, 0.95, (-0.5, 4.5, -0.9, 3.5))


def panels(*titles, rows=1, height=2.8):
    figure, axes = plt.subplots(rows, len(titles) // rows, figsize=(10, rows * height), layout="constrained")
    for ax, title in zip(figure.axes, titles, strict=True):
        ax.set(title=title, aspect="equal")
        ax.set_axis_off()
    return np.ravel(axes)


def save(name):
    plt.gcf().canvas.draw()
    image = Image.fromarray(np.asarray(plt.gcf().canvas.buffer_rgba())).convert("RGB")
    image = image.crop(image.point(lambda level: 255 - level).getbbox())
    image.quantize(64, Image.Quantize.MAXCOVERAGE, kmeans=1).save(OUT / f"{name}.png", optimize=True)
    plt.close()


def occupancy(model, cloud):
    titles = "The scan, in a vertical slice", "The sparse voxels", "Occupancy, and the mesh", "Visibility"
    axes, prepared, field = panels(*titles, rows=2), prepare(cloud, None, VOXEL), model.encode(cloud, None, VOXEL)
    SIDE.truth(axes[0])
    SIDE.dots(axes[0], cloud.points)
    xyz = SIDE.voxels(prepared.grid)
    names, levels = torch.zeros(len(xyz)).long(), torch.full((len(xyz),), torch.nan)
    volumes = model(Points.of(prepared.points), prepared.directions, prepared.directions).volumes
    for level, volume in reversed(list(enumerate(volumes[:3]))):
        held = volume.at(Points.of(xyz)).any(1)
        names[held], levels[held] = keys.pack((xyz[held] / 2**level).floor().long()), level
    SIDE.boxes(axes[1], names, levels.numpy(), prepared.grid.voxel_size)
    chances = field.logits(SIDE.voxels(field.grid)).sigmoid()
    for ax, column, colours in ((axes[2], 0, "Greys"), (axes[3], 1, "Blues")):
        plt.colorbar(SIDE.image(ax, chances[:, column], cmap=plt.get_cmap(colours, 10), vmin=0, vmax=1), shrink=0.7)
    SIDE.section(axes[2], as_mesh(field, field.open_surface))
    save("field")


def orientation(model, cloud):
    prepared = prepare(cloud.points)
    points = prepared.grid.to_world(prepared.points).numpy()
    rows = np.flatnonzero(PLAN.near(points))
    rows = rows[np.unique(cells(points[rows] * (1, 1, 0), 0.2), return_index=True)[1]]
    fitted = fit_planes(np.concatenate([points[rows], points]), len(rows), 24).normals
    oriented = unit(
        model.orient_normals(prepared.points / prepared.typical)[rows].numpy() @ prepared.grid.axes.numpy().T
    )
    axes = panels("Local plane fits: orange normals point into a solid", "Oriented by the network", height=4.2)
    for ax, normals in zip(axes, (fitted, oriented), strict=True):
        PLAN.truth(ax)
        colours = np.where(ROOM.occupancy(points[rows] + 0.08 * normals) > 0.5, ORANGE, BLUE)
        ax.quiver(*points[rows, :2].T, *normals[:, :2].T, color=colours, scale=22, width=0.005)
    save("orientation")


def passes(model, cloud):
    field, (ax,) = model.encode(cloud), panels("The voxel that answers in each place, in a vertical slice", height=4.6)
    leaves = field.octree.leaves(keys.pack(SIDE.voxels(field.grid).floor().long()))
    SIDE.boxes(ax, leaves, level_of(leaves).numpy(), field.grid.voxel_size)
    SIDE.dots(ax, cloud.points)
    save("passes")


def as_mesh(field, surface):
    return Trimesh(field.grid.to_world(surface.vertices).numpy(), surface.faces.numpy(), process=False)


def trimming(model, cloud):
    holes = [((2.4, 3, 1), 0.3), ((2.4, 1.9, 0), 0.28), ((1.1, 3, 0.9), 0.6)]
    kept = np.all([np.linalg.norm(cloud.points - centre, axis=1) > radius for centre, radius in holes], axis=0)
    field = model.encode(scn.Cloud(cloud.points[kept], sensors=cloud.sensors[kept], up="z"), None, VOXEL)
    whole = extract_surface(field.logits, field.points, 0, 0, -5, field.octree)
    camera = preview.Camera.framing(as_mesh(field, field.open_surface), "z")
    axes = panels("Occupancy 0.5; orange is not visible", "Trimmed", "Small holes filled", height=3)
    for ax, surface in zip(axes, (whole, Finish().open(field), field.open_surface), strict=True):
        mesh, unseen = as_mesh(field, surface), (surface.seen < field.trim) & (surface is whole)
        mesh.visual.vertex_colors = np.where(unseen[:, None], (240, 130, 50), (232, 226, 214)).astype(np.uint8)
        ax.imshow(preview.render(mesh, camera, size=(440, 360)))
    save("trimming")


def watertight(model, cloud):
    for ax, closed in zip(panels("Open surface: the default", "--watertight"), (False, True), strict=True):
        SIDE.truth(ax)
        SIDE.section(ax, scn.reconstruct(cloud, model, voxel_size=VOXEL, watertight=closed))
    save("watertight")


def tiling(cloud, voxel=0.03):
    rooms = [np.add(cloud.points, (4.3 * x, 3.3 * y, 0)) for x in range(5) for y in range(2) if x < 3 or y == 0]
    points = np.random.default_rng(0).permutation(np.concatenate(rooms)) / voxel
    parts = tiles(torch.from_numpy(points), Workload.of(points), 1, 0, len(points) / 3.5, MARGIN)
    (ax,) = panels("A building from above: each tile's own points, and its box with the margin (dashed)", height=3.8)
    for tile, colour in zip(parts, plt.cm.tab10.colors, strict=False):
        own = points[tile.owns(torch.from_numpy(points)).numpy() & (abs(points[:, 2] * voxel - 0.8) < 0.2)]
        ax.plot(*own[:, :2].T, ",", color=colour)
        low, high = tile.box[:, :2].numpy().clip(points.min(0)[:2], points.max(0)[:2])
        ax.add_patch(Rectangle(low - MARGIN, *high - low + 2 * MARGIN, color=colour, fill=False, linestyle="--"))
    save("tiles")


def states(model, eye=(2.4, 0.7, 1.2)):
    cloud = scan([eye])
    axes = panels("A scan from one viewpoint, from above", "Free (white), occupied (black), unknown (grey)", height=4.2)
    PLAN.truth(axes[0])
    PLAN.dots(axes[0], cloud.points)
    PLAN.image(axes[1], greys(model.encode(cloud).state(PLAN.places)), cmap="gray", vmin=0, vmax=255)
    for ax in axes:
        ax.plot(*eye[:2], "o", color=ORANGE)
    save("states")


def examples(folder):
    """From what the commands of docs/examples.md wrote there."""
    for name, files in {"chair": ["chair.png"], "room": ["room.png"], "yard": ["yard.png", "yard.pgm"]}.items():
        for ax, file in zip(panels(*files, height=4.2), files, strict=True):
            image = Image.open(folder / file).convert("RGB")
            ax.imshow(image.crop(image.point(lambda level: 255 - level).getbbox()))
        save(name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=Path, help="a folder in which the commands of docs/examples.md were run")
    arguments, shipped, walk = parser.parse_args(), scn.load_model(), scan(WALK)
    OUT.mkdir(exist_ok=True)
    for draw in (occupancy, orientation, passes, trimming, watertight):
        draw(shipped, walk)
    tiling(walk)
    states(shipped)
    if arguments.examples:
        examples(arguments.examples)
