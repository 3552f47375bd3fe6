"""Small scenes that are seen from outside: lone objects, table tops and open shells."""

import numpy as np
from numpy.random import Generator

from ..draws import log_uniform, pick
from .furniture import ROUND, sculpture, trinket
from .meshes import MeshLibrary
from .rooms import Room, any_piece, scene_of
from .solids import Scene, Shape, block, bounds, join, moved, part, roughened


def lone_object(rng: Generator, meshes: MeshLibrary | None = None) -> Room:
    """Seen from all around, or as on a turntable, without its underside."""
    size, kind = rng.uniform(0.5, 1.5, 3) ** rng.integers(2), rng.random()
    if kind < 0.34:  # a box, a drum, a ball or a stone
        piece = part((0, 0, 0), size, *[(0, 0), (0, 0.1), (ROUND, 0), (ROUND, ROUND), (ROUND, ROUND)][rng.integers(5)])
        piece = roughened(piece, pick(rng, [0, 0, 0.3]), 0.15, rng.uniform(0, 0.4))
    elif kind < 0.4:  # a ring
        tube = rng.uniform(0.05, 0.35) * size.min()
        piece = part((0, 0, 0), (*size[:2], tube), ROUND, pick(rng, [0, ROUND, ROUND]), tube)
    elif kind < 0.62:  # a plate, a shade or a bin
        thick = log_uniform(rng, 0.002, 0.025)
        plate = part((0, 0, -size[2] / 2), (*size[:2], thick), corner := pick(rng, [0, ROUND]))
        side = part((0, 0, 0), size, corner, wall=thick, taper=pick(rng, [0, rng.uniform(0, 0.4)]))
        piece = (plate, plate, side, join(plate, side))[rng.integers(4)]
    else:
        piece = sculpture(rng) if kind < 0.7 else any_piece(rng, meshes)
    return _surrounded(rng, [piece], piece, meshes, lowest=pick(rng, [-1, -1, 0.3]))


def table_top(rng: Generator, meshes: MeshLibrary | None = None) -> Room:
    """Small things on a board, or one large thing on the ground, seen from above."""
    width, depth = rng.uniform(0.5, 1.4, 2)
    if rng.random() < 0.35:
        piece, width, depth = any_piece(rng, meshes), 3 * width + 1, 3 * depth + 1
        things = [moved(piece, yaw=rng.uniform(0, 7))]
    else:
        things = []
        for spot in rng.uniform(-0.4, 0.4, (rng.integers(1, 16), 2)) * (width, depth):
            length = log_uniform(rng, 0.06, 0.35)
            thing = meshes.pick(rng, length) if meshes and rng.random() < 0.6 else trinket(rng, length)
            things.append(moved(thing, (*spot, 0), rng.uniform(0, 7), pick(rng, [0, 0, 0, rng.uniform(0, 1.6)])))
    board = part((0, 0, -0.03), (width, depth, 0.06))
    around = [block((-3, -3, -1), (3, 3, -0.75)), block((-3, depth, -1), (3, depth + 0.3, 1.5))]
    backdrop = [shape for shape in around if rng.random() < 0.4]
    return _surrounded(rng, [board, *things, *backdrop], join(board, *things), meshes, lowest=0.25)


def sheet(rng: Generator, _: MeshLibrary | None = None) -> Room:
    """One face of something thick: flat, wavy or rough."""
    size = np.array([*rng.uniform(1, 4, 2), 0.8])
    slope, length = pick(rng, [0, log_uniform(rng, 0.02, 0.4)]), log_uniform(rng, 0.03, 0.5)
    slab = roughened(block((-2, -2, -2), (size[0] + 2, size[1] + 2, 0.4)), slope, length, pick(rng, [0, 0.3]))
    return Room(Scene([slab]), size, rng.uniform((0, 0, 2), (*size[:2], 4), (60, 3)))


def _surrounded(rng: Generator, shapes: list[Shape], subject: Shape, meshes: MeshLibrary | None, lowest: float) -> Room:
    """With viewpoints around the subject, none at a sine of elevation below `lowest`."""
    low, high = bounds(subject)
    ways = rng.normal(size=(200, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    eyes = (high - low) / 2 + np.linalg.norm(high - low) * rng.uniform(0.6, 1.1) * ways[ways[:, 2] > lowest]
    scene = scene_of([moved(shape, -low) for shape in shapes], meshes)
    return Room(scene, high - low, eyes[scene.occupancy(eyes, softness=0.02) < 0.02])
