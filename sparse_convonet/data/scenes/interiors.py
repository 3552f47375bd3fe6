"""Interiors that are not furnished rooms: bare boxes, corridors, tunnels and halls of machinery."""

import numpy as np
from numpy.random import Generator

from ..draws import log_uniform, pick
from .furniture import ROUND, stairs
from .meshes import MeshLibrary
from .rooms import Room, any_piece, place, scene_of, shell, walked, wall
from .solids import Scene, Shape, block, join, moved, part, rod, roughened


def empty_room(rng: Generator, _: MeshLibrary | None = None) -> Room:
    """Walls, a floor and a ceiling, with a door or a window or two. A box with none is more likely an object."""
    (x, y, z) = size = rng.uniform((2.5, 2.5, 2.2), (8, 6, 3.2))
    thick = log_uniform(rng, 0.04, 0.3)
    shapes = [block((-0.3, -0.3, low), (x + 0.3, y + 0.3, low + 0.3)) for low in (-0.3, z)]
    for turns, (start, length) in enumerate([((0, y, 0), x), ((0, 0, 0), y), ((x, 0, 0), x), ((x, y, 0), y)]):
        pieces = wall(rng, length, z, thick, openings=int(not turns or rng.random() < 0.3))
        shapes += [moved(piece, start, turns * np.pi / 2) for piece in pieces]
    return walked(rng, Scene(shapes), size)


def corridor(rng: Generator, meshes: MeshLibrary | None = None) -> Room:
    (x, y, z) = size = rng.uniform((10, 1.3, 2.3), (35, 3.2, 3.5))
    shapes = [block((-0.2, -0.2, low), (x + 0.2, y + 0.2, low + 0.2)) for low in (-0.2, z)]
    for start, yaw in ((0, y, 0), 0), ((x, 0, 0), np.pi):
        shapes += [moved(piece, start, yaw) for piece in wall(rng, x, z, 0.2, int(x / rng.uniform(3, 9)))]
    shapes += [block((end, 0, 0), (end + 0.2, y, z)) for end in (-0.2, x) if rng.random() < 0.6]
    taken: list[np.ndarray] = []
    for _ in range(rng.integers(8)):
        shapes += place(rng, any_piece(rng, meshes), size, taken)
    return walked(rng, scene_of(shapes + _pipes(rng, size, pick(rng, [0, 4])), meshes), size)


def tunnel(rng: Generator, _: MeshLibrary | None = None) -> Room:
    """Bored or blasted, straight or winding, with or without a floor."""
    (x, y, z) = size = np.array([rng.uniform(15, 50), *log_uniform(rng, 2.2, 8) * rng.uniform(0.85, 1.15, 2)])
    along = np.linspace(0, x, 9)
    sway = pick(rng, [0, 0.06 * x]) * np.sin(along / x * rng.uniform(1, 4))
    path = np.column_stack([along, y / 2 + sway, np.full(9, z / 2)])
    shapes = []
    for start, step in zip(path[:-1], np.diff(path, axis=0), strict=True):
        ring = part((0, 0, 0), (y + 2, z + 2, np.linalg.norm(step) + 0.1 * y), ROUND * 9, wall=1)
        shapes.append(moved(ring, start + step / 2, np.arctan2(step[0], -step[1]), np.pi / 2))
    if rng.random() < 0.5:
        slope, length = rng.uniform(0.03, 0.2), log_uniform(rng, 0.1, 0.7)
        shapes = [roughened(shape, slope, length, 0.4) for shape in shapes]
    if rng.random() < 0.6:
        shapes.append(block((0, -x, -1), (x, x, 0.2 * z)))
    spots = np.column_stack([np.interp(at := rng.uniform(0, x, 200), along, column) for column in path.T])
    spots[:, 1:] += rng.normal(0, 0.05 * y, (len(at), 2))
    scene = Scene(shapes)
    return Room(scene, size, spots[scene.occupancy(spots, softness=0.05) < 0.02])


def machine_hall(rng: Generator, meshes: MeshLibrary | None = None) -> Room:
    """Pipes, tanks, plinths and stairs."""
    size = rng.uniform((4, 4, 2.8), (14, 10, 6))
    shapes, taken = shell(rng, size)
    for _ in range(rng.integers(4, 14)):
        extent, kind = rng.uniform((0.4, 0.4, 0.3), (2.5, 1.2, 1.8)), rng.random()
        plinth = part((0, 0, 0.1), (*extent[:2], 0.2), bevel=0.02)
        ends = np.array([[-0.4], [0.4]]) * (extent[0], 0, 0) + (0, 0, 0.2 + extent[1] / 3)
        motor = join(plinth, rod(ends[0], ends[1], 0.7 * extent[1], corner=ROUND, bevel=rng.uniform(0, 0.2)))
        tank = part((0, 0, extent[2] / 2), (extent[1], extent[1], extent[2]), ROUND, rng.uniform(0, 0.3))
        piece = motor if kind < 0.35 else tank if kind < 0.5 else stairs(rng) if kind < 0.6 else any_piece(rng, meshes)
        shapes += place(rng, piece, size, taken)
    return walked(rng, scene_of(shapes + _pipes(rng, size, int(rng.integers(5, 25))), meshes), size)


def _pipes(rng: Generator, size: np.ndarray, count: int) -> list[Shape]:
    """Runs along the axes, with elbows and flanges."""
    shapes = []
    for _ in range(count):
        at, bore, parts = rng.uniform(0, size), log_uniform(rng, 0.02, 0.4), []
        at[2] = max(at[2], pick(rng, [0, 2.1]))
        for axis in rng.permutation(3)[: rng.integers(1, 4)]:
            step = np.eye(3)[axis] * (rng.uniform(0, size[axis]) - at[axis] + 1e-3)
            flange, ahead = at + rng.random() * step, 0.15 * bore * np.eye(3)[axis]
            parts += [rod(at, at + step, bore, corner=ROUND), part(at, (bore,) * 3, bevel=ROUND)]
            parts.append(rod(flange - ahead, flange + ahead, 1.5 * bore, corner=ROUND))
            at = at + step
        shapes.append(join(*parts))
    return shapes
