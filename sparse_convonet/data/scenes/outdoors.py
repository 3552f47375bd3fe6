"""Streets, façades and terrain."""

import numpy as np
from numpy.random import Generator

from ..draws import log_uniform, pick
from .furniture import ROUND, railing, stairs
from .meshes import MeshLibrary
from .rooms import Room, any_piece, scene_of
from .solids import Scene, Shape, block, join, moved, part, rod, roughened


def street(rng: Generator, meshes: MeshLibrary | None = None) -> Room:
    """A road or a yard, with buildings along one to four of its sides."""
    (x, y, _) = size = np.array([rng.uniform(20, 90), rng.uniform(8, 30), 15])
    ground = block((-30, -30, -5), (x + 30, y + 30, 0))
    shapes = [roughened(ground, pick(rng, [0, 0.005, 0.015]), log_uniform(rng, 0.5, 5))]
    sides = [((0, y, 0), x), ((0, 0, 0), y), ((x, 0, 0), x), ((x, y, 0), y)]
    for turns, (start, length) in enumerate(sides):
        if rng.random() < (1, 0.4, 0.75, 0.4)[turns]:
            shapes += [moved(shape, start, turns * np.pi / 2) for shape in _frontage(rng, length)]
    for spot in rng.uniform(0, size, (int(rng.uniform(0.1, 0.7) * x), 3)) * (1, 1, 0):
        spot[1] = pick(rng, [spot[1], rng.uniform(0, 3), y - rng.uniform(0, 3)])
        shapes.append(moved(_fixture(rng, meshes), spot, pick(rng, [0, np.pi, rng.uniform(0, 7)])))
    scene = scene_of(shapes, meshes)
    spots = rng.uniform((0.2 * x, 0.2 * y, 0.6), (0.8 * x, 0.8 * y, 2.4), (200, 3))
    return Room(scene, size, spots[scene.occupancy(spots, softness=0.1) < 0.02])


def terrain(rng: Generator, meshes: MeshLibrary | None = None) -> Room:
    """Plains or hills, bare or with woods and houses."""
    side, slope = log_uniform(rng, 40, 250), log_uniform(rng, 0.01, 0.35)
    size = np.array([side, side * rng.uniform(0.5, 1), 0.3 * side])
    slab = block((-side, -side, -side), (2 * side, 2 * side, 0.1 * side))
    shapes = [roughened(slab, slope, side * log_uniform(rng, 0.03, 0.15), rng.uniform(0, 0.4))]

    def on_ground(spots: np.ndarray) -> np.ndarray:
        above, down = np.insert(spots, 2, side, axis=1), np.tile([0.0, 0, -1], (len(spots), 1))
        return above + down * Scene(shapes[:1]).cast(above, down)[0][:, None]

    groves = rng.uniform(0, size[:2], (4, 2))
    spots = groves[rng.integers(4, size=80)] + rng.normal(0, side * rng.uniform(0.05, 0.25), (80, 2))
    for spot in on_ground(spots[: pick(rng, [0, 15, 40, 80])].clip(0, size[:2])):
        kind = rng.random()
        thing = _tree(rng, 22) if kind < 0.65 else _house(rng) if kind < 0.85 else _fixture(rng, meshes)
        shapes.append(moved(thing, spot, rng.uniform(0, 7)))
    scene = scene_of(shapes, meshes)
    eyes = on_ground(rng.uniform(0.2, 0.8, (100, 2)) * size[:2]) + np.array([0, 0, rng.uniform(1.5, 3)])
    return Room(scene, size, eyes[scene.occupancy(eyes, softness=0.1) < 0.02])


def _frontage(rng: Generator, length: float) -> list[Shape]:
    """A kerb and a row of buildings along +x, behind y = 0."""
    shapes, x = [block((0, -rng.uniform(1, 3), -1), (length, 20, rng.uniform(0.05, 0.2)))], 0.0
    while x < length:
        width = rng.uniform(6, 25)
        if rng.random() < 0.85:
            shapes += [moved(shape, (x, pick(rng, [0, rng.uniform(0, 5)]), 0)) for shape in _facade(rng, width)]
        x += width + pick(rng, [0, 0, rng.uniform(1, 8)])
    return shapes


def _facade(rng: Generator, width: float) -> list[Shape]:
    """Piers and spandrels before a core, so that windows are recesses, shallow or as deep as rooms."""
    storeys, storey, recess = int(rng.integers(1, 5)), rng.uniform(2.7, 4), log_uniform(rng, 0.08, 3)
    height, bays = storeys * storey + 0.6, np.linspace(0, width, int(width / rng.uniform(2, 5)) + 2)
    pier, sill, proud = (bays[1] - bays[0]) * rng.uniform(0.1, 0.35), rng.uniform(0.4, 1.2), pick(rng, [0, 0.15])
    parts = [block((0, recess, -1), (width, 12, height))]
    parts += [block((max(x - pier, 0), -proud, -1), (min(x + pier, width), recess, height)) for x in bays]
    parts += [block((0, 0, z - 0.6), (width, recess, min(z + sill, height))) for z in storey * np.arange(storeys + 1)]
    if rng.random() < 0.4:  # a balcony or an awning
        parts.append(block((0.2 * width, -rng.uniform(0.5, 2), storey), (0.7 * width, 0, storey + 0.15)))
    shape = join(*parts)
    return [roughened(shape, 0.08, 0.1) if rng.random() < 0.1 else shape]


def _house(rng: Generator) -> Shape:
    length, breadth, height = rng.uniform((6, 5, 3), (25, 12, 10))
    roof = moved(part((0, 0, 0), (length + 0.6, *[breadth / 2**0.5] * 2)), (0, 0, height), pitch=np.pi / 4)
    walls = part((0, 0, height / 2 - 1), (length, breadth, height + 2))
    return join(walls, roof) if rng.random() < 0.6 and breadth < 2 * height else walls


def _tree(rng: Generator, tallest: float) -> Shape:
    """A crown that is closed, or broken into clumps between which rays pass."""
    height = rng.uniform(0.25, 1) * tallest
    width, top = height * rng.uniform(0.35, 0.8), np.array([0, 0, 0.65 * height])
    trunk = rod((0, 0, -1), top, height * rng.uniform(0.02, 0.05), corner=ROUND)
    if rng.random() < 0.4:
        crown = part(top, (0.8 * width, 0.8 * width, 0.6 * height), bevel=99)
        return join(trunk, roughened(crown, rng.uniform(0.4, 1.2), width / 14, 0.3))
    tips = top + rng.normal(0, 0.25, (rng.integers(12, 36), 3)) * (width, width, 0.6 * height)
    clumps = [part(tip, width * rng.uniform(0.06, 0.3) * np.array([1, 1, 0.6]), bevel=99) for tip in tips]
    boughs = [rod(0.6 * top, tip, height / 100, corner=ROUND) for tip in tips[:5]]
    return join(trunk, *boughs, roughened(join(*clumps), 0.6, width / 40))


def _car(rng: Generator) -> Shape:
    length, width, waist, roof = rng.uniform((3.5, 1.6, 0.8, 1.35), (5.5, 2, 1.2, 2.1))
    body = block((-length / 2, -width / 2, 0.25), (length / 2, width / 2, waist), corner=0.4, bevel=0.15)
    cabin = part(
        (-0.2, 0, (waist + roof) / 2 - 0.1), (0.55 * length, 0.85 * width, roof - waist + 0.2), 0.3, 0.12, 0, 0.4
    )
    axles = [
        rod((x, -width / 2, 0.32), (x, width / 2, 0.32), 0.64, corner=ROUND) for x in (-0.3 * length, 0.3 * length)
    ]
    return join(body, cabin, *axles)


def _fixture(rng: Generator, meshes: MeshLibrary | None) -> Shape:
    kind = rng.random()
    if kind < 0.25:
        return _tree(rng, 12)
    if kind < 0.45:
        return _car(rng)
    if kind < 0.6:  # a pole with a sign
        height = rng.uniform(2, 8)
        pole = rod((0, 0, -1), (0, 0, height), rng.uniform(0.06, 0.3), corner=ROUND)
        return join(pole, part((0.2, 0, height), rng.uniform((0.3, 0.03, 0.1), (1.5, 0.3, 0.8))))
    if kind < 0.72:  # a hedge or a wall
        body = part((0, 0, 0), rng.uniform((1, 0.3, 1), (10, 1.5, 4)), bevel=pick(rng, [0, 0.3]))
        return roughened(body, pick(rng, [0, 0.6]), 0.1, 0.3)
    if kind < 0.82:
        return railing(rng, rng.uniform(2, 5), rng.uniform(1, 2)) if rng.random() < 0.6 else stairs(rng)
    return meshes.pick(rng, log_uniform(rng, 0.8, 8)) if meshes else any_piece(rng, None)
