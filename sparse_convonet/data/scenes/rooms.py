"""Random furnished rooms, in metres, with z up and the floor at z = 0."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..draws import log_uniform, pick
from .furniture import ROUND, cabinet, heap, random_piece, sculpture, shelves
from .meshes import MeshLibrary
from .solids import NO_GRIDS, Scene, Shape, block, bounds, join, moved, part, rod


@dataclass(frozen=True)
class Room:
    scene: Scene
    size: np.ndarray  # (3,) of the interior, which starts at the origin
    viewpoints: np.ndarray  # (V, 3) places in the air from which to scan it

    @property
    def scale(self) -> float:
        """1 for a room. A small object is scanned from nearer and more finely, and a landscape more coarsely."""
        return float(np.clip(1, self.size.max() / 25, self.size.max() / 3))

    def contains(self, points: np.ndarray, margin: float = 0) -> np.ndarray:
        return np.all((points > -margin) & (points < self.size + margin), axis=-1)


def generate_room(rng: Generator, meshes: MeshLibrary | None = None) -> Room:
    """One room or a few joined by doorways, from bare to crowded."""
    size = rng.uniform((2.5, 2.5, 2.3), rng.choice([(7, 6, 3.2), (11, 7, 3.4), (20, 11, 4.5)], p=[0.6, 0.3, 0.1]))
    shapes, taken = shell(rng, size)
    if rng.random() < 0.05:  # in the open, or a part of a hall
        shapes, taken = shapes[:1], []
    for _ in range(int(min(size[0] * size[1], 70) * pick(rng, [0, 0.4, 0.9, 1.5], p=[0.04, 0.2, 0.46, 0.3]))):
        shapes += place(rng, any_piece(rng, meshes), size, taken)
    scene = scene_of(shapes, meshes)
    if rng.random() < 0.2:  # upholstered, or melted by an earlier reconstruction
        scene = scene.thickened(rng.uniform(0, 0.08), rounding=rng.uniform(0.01, 0.06))
    return walked(rng, scene, size)


def any_piece(rng: Generator, meshes: MeshLibrary | None) -> Shape:
    """Built-in furniture or, if there are any, one of the meshes at the size of furniture."""
    return meshes.pick(rng, log_uniform(rng, 0.4, 2.2)) if meshes and rng.random() < 0.45 else random_piece(rng)


def scene_of(shapes: list[Shape], meshes: MeshLibrary | None) -> Scene:
    return Scene(shapes, meshes.grids if meshes else NO_GRIDS)


def walked(rng: Generator, scene: Scene, size: np.ndarray) -> Room:
    """With the viewpoints of someone who walks through it."""
    spots = rng.uniform((0.3, 0.3, 0.7), (size[0] - 0.3, size[1] - 0.3, 2.0), (300, 3))
    return Room(scene, size, spots[scene.occupancy(spots, softness=0.05) < 0.02])


def shell(rng: Generator, size: np.ndarray) -> tuple[list[Shape], list[np.ndarray]]:
    """Floor, ceiling, walls and what is fixed to them, and the (2, 2) footprints that furniture must avoid."""
    (x, y, z), thick = size, rng.uniform(0.12, 0.22)
    shapes = [block((-thick, -thick, -thick), (x + thick, y + thick, 0))]
    if rng.random() < 0.85:
        shapes.append(block((-thick, -thick, z), (x + thick, y + thick, z + thick)))
        for spot in rng.uniform(0, size, (rng.integers(4), 3)) * (1, 1, 0):
            drop, side = rng.uniform(0.03, 0.6), rng.uniform(0.2, 0.6)
            shade = part((0, 0, z - drop), (side, side, 0.15), pick(rng, [0, ROUND]), taper=rng.uniform(0, 0.6))
            beam = block((-side / 2, -spot[1], z - drop / 2), (side / 2, y - spot[1], z))
            pendant = join(shade, rod((0, 0, z - drop), (0, 0, z), 0.02))
            shapes.append(moved(pendant if rng.random() < 0.6 else beam, spot))
    for _ in range(pick(rng, [0, 0, 0, 3])):  # pipes and cables
        spot = rng.uniform((0, 0, z - 0.6), size) * (0, 1, 1)
        shapes.append(rod(spot, spot + size * (1, 0, 0), log_uniform(rng, 0.015, 0.25), corner=ROUND))
    if rng.random() < 0.08:  # a sloping roof
        shapes.append(moved(part((0, 0, thick / 2), (x, z, thick)), (x / 2, 0.3, z - 0.3), pitch=rng.uniform(0.5, 1)))
    for turns, (start, length) in enumerate([((0, y, 0), x), ((0, 0, 0), y), ((x, 0, 0), x), ((x, y, 0), y)]):
        pieces = wall(rng, length, z, thick, openings=rng.choice(3, p=[0.5, 0.35, 0.15])) + _hangings(rng, length, z)
        shapes += [moved(piece, start, turns * np.pi / 2) for piece in pieces]

    inner, bays = [], 1 + rng.integers(min(x // 3, 3) + (x < 3))
    for across in x * np.arange(1, bays) / bays:  # partitions, seen from both sides
        partition = join(*wall(rng, y * pick(rng, [1, rng.uniform(0.3, 0.8)]), z, rng.uniform(0.06, 0.2), openings=1))
        inner.append(moved(partition, (across + rng.uniform(-0.5, 0.5), 0, 0), np.pi / 2))
    if rng.random() < 0.3:  # a corner cut off, square or askew
        cut = part((0, 0, z / 2), (*size[:2] * rng.uniform(0.2, 0.7, 2), z))
        inner.append(moved(cut, (0, y, 0), pick(rng, [0, 0, 0.6])))
    if rng.random() < 0.2:
        foot = rng.uniform(0, size) * (1, 1, 0)
        inner.append(rod(foot, foot + size * (0, 0, 1), rng.uniform(0.15, 0.5), corner=pick(rng, [0, ROUND])))
    return shapes + inner, [bounds(shape)[:, :2] for shape in inner]


def wall(rng: Generator, length: float, height: float, thick: float, openings: int) -> list[Shape]:
    """A wall along +x whose inner face is y = 0, with doors and windows, open or shut."""
    parts, reached = [], -thick
    for slot in range(openings if length > 1.4 * openings else 0):
        room, is_door = length / openings, rng.random() < 0.6
        width = min(rng.uniform(0.7, 1.0 if is_door else 2.0), room - 0.3)
        left = slot * room + rng.uniform(0.1, room - width - 0.1)
        right, sill, lintel = left + width, 0 if is_door else rng.uniform(0.5, 1.1), rng.uniform(1.9, 2.2)
        parts += [block((reached, 0, 0), (left, thick, height)), block((left, 0, lintel), (right, thick, height))]
        if not is_door:
            parts.append(block((left, -pick(rng, [0, 0.04]), 0), (right, thick, sill)))
            parts += [
                rod((x, thick / 2, sill), (x, thick / 2, lintel), 0.05)
                for x in np.linspace(left, right, rng.integers(2, 5))
            ]
        if rng.random() < 0.6:
            leaf, swing = block((0, 0, sill), (width, 0.04, lintel)), pick(rng, [0, rng.uniform(0, 2)]) * is_door
            parts.append(moved(leaf, (left, rng.uniform(0, thick - 0.04), 0), -swing))
        reached = right
    parts.append(block((reached, 0, 0), (length + thick, thick, height)))
    if not openings and rng.random() < 0.4:  # a skirting board
        parts.append(block((0, -0.015, 0), (length, 0.01, rng.uniform(0.05, 0.15))))
    return [join(*parts)]


def _hangings(rng: Generator, length: float, height: float) -> list[Shape]:
    """Pictures, cupboards, boards and curtains on the inner face of a wall."""
    shapes = []
    for x in rng.uniform(0.5, length - 0.5, rng.integers(4) * rng.integers(2)):
        kind, width, level = rng.random(), rng.uniform(0.3, 1.2), rng.uniform(0.6, 1.8)
        if kind < 0.45:
            shape = part((0, 0, level), (width, rng.uniform(0.015, 0.12), rng.uniform(0.3, 1)))
        elif kind < 0.6:
            shape = part((0, 0, level), (width, rng.uniform(0.15, 0.35), rng.uniform(0.02, 0.05)))
        elif kind < 0.75:
            fold = rng.uniform(0.06, 0.16)
            pleats = [((i * fold * 0.8, rng.normal(0, fold / 4), 0)) for i in range(int(width / fold))]
            shape = moved(join(*(moved(rod((0, 0, 0.2), (0, 0, height - 0.1), fold, corner=ROUND), p) for p in pleats)))
        else:
            shape = moved((cabinet, shelves, sculpture, heap)[rng.integers(4)](rng), (0, 0, level))
        shapes.append(moved(shape, (x, -bounds(shape)[1, 1], 0)))
    return shapes


def place(rng: Generator, piece: Shape, size: np.ndarray, taken: list[np.ndarray]) -> list[Shape]:
    """The piece on a free spot of floor, which is then taken; nothing if there is none."""
    turns, style = rng.integers(4), rng.random()
    piece = moved(piece, yaw=turns * np.pi / 2 if style < 0.65 else rng.uniform(0, 7))
    low, high = bounds(piece)[:, :2]
    slack, others = size[:2] - (high - low), np.reshape(taken, (-1, 2, 2))
    for corner in rng.random((20 * int(slack.min() > 0), 2)) * slack:
        if style < 0.4:  # with its back to a wall
            axis = 1 - turns % 2
            corner[axis] = abs(slack[axis] * (turns in (0, 3)) - rng.uniform(0, 0.08))
        if not ((corner + 0.05 < others[:, 1]) & (corner + high - low - 0.05 > others[:, 0])).all(1).any():
            taken.append(np.stack([corner, corner + high - low]))
            return [moved(piece, (*corner - low, 0))]
    return []
