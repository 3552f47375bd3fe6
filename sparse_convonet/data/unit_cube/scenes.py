"""Rooms and lone objects in the unit cube, made as those of the paper's data sets were."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator
from scipy.spatial.transform import Rotation

from ...errors import InputError
from ...io import Cloud
from ...settings import Settings
from ..draws import log_uniform
from .furniture import Furniture, Piece

HALF = 0.55  # of the padded cube, in which queries lie
VOXELS = 32
SHELLS = 0.012, 0.08  # the thinnest and the thickest, as shares of an object's length
Share = Annotated[float, Field(gt=0, le=1)]
Preset = Literal["paper", "objects"]


@dataclass(frozen=True)
class CubeScene:
    surface: Cloud  # noise-free samples with normals
    queries: np.ndarray  # (Q, 3) uniform in the padded cube
    occupied: np.ndarray  # (Q,) bool
    voxels: np.ndarray | None = None  # (R, R, R) bool, over the unit cube


class Recipe(Settings):
    """The defaults are the parameters of the published synthetic rooms."""

    points: int = Field(default=100_000, ge=1000, le=10_000_000)  # in a file
    queries: int = Field(default=100_000, ge=1000, le=10_000_000)
    sizes: dict[Annotated[int, Field(gt=0, lt=100)], tuple[Share, Share]] = Field(
        default={4: (0.25, 0.45), 5: (0.25, 0.4), 6: (0.2, 0.3), 7: (0.15, 0.25), 8: (0.1, 0.25)}, min_length=1
    )  # for each number of objects in a room, the range of their lengths
    breadth: tuple[Share, Share] = (0.3, 1.0)  # of a room, whose length is one
    wall_height: tuple[Share, Share] = (0.2, 0.4)
    wall_chance: float = Field(default=0.5, ge=0, le=1)
    thickness: float = Field(default=0.01, gt=0, le=0.1)  # of floors and walls, which have air behind them
    wall_weight: Share = 0.2  # how densely they are sampled, beside objects
    # The share of a room's objects that are shells. A data set's record names it only if there are any.
    hollow: float = Field(default=0, ge=0, le=1, exclude_if=lambda share: not share)

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        if any(low > high for low, high in (self.breadth, self.wall_height, *self.sizes.values())):
            raise ValueError("a range must give its lower end first")
        return self


def cube_room(rng: Generator, recipe: Recipe, furniture: Furniture, objects: int, files: int = 1) -> CubeScene:
    half, pieces = _furnish(rng, recipe, furniture, objects)
    floor = recipe.thickness - 0.5
    outer = np.array([[-half[0], -0.5, -half[1]], [half[0], floor + rng.uniform(*recipe.wall_height), half[1]]])
    sides = [(1, 0), *((axis, end) for axis in (0, 2) for end in (0, 1) if rng.random() < recipe.wall_chance)]
    inner = outer.copy()
    for axis, end in sides:
        inner[end, axis] += (1 - 2 * end) * recipe.thickness
    count = files * recipe.points
    slabs = [_slab(rng, outer, inner, axis, end, recipe.wall_weight, count // 2) for axis, end in sides]
    return _sampled(rng, pieces + slabs, count, files * recipe.queries)


def cube_object(rng: Generator, recipe: Recipe, furniture: Furniture) -> CubeScene:
    """With the coarse grid of voxels that it touches."""
    piece = furniture.pick(rng)
    scene = _sampled(rng, [piece], recipe.points, recipe.queries)
    voxels = piece.contains((np.indices([VOXELS] * 3).reshape(3, -1).T + 0.5) / VOXELS - 0.5).reshape([VOXELS] * 3)
    voxels[*((piece.surface.points + 0.5) * VOXELS).astype(int).clip(0, VOXELS - 1).T] = True
    return CubeScene(scene.surface, scene.queries, scene.occupied, voxels)


def _furnish(rng: Generator, recipe: Recipe, furniture: Furniture, count: int) -> tuple[np.ndarray, list[Piece]]:
    """Half the floor's (2,) extent in x and z, and pieces that stand on it apart from each other."""
    pieces = [furniture.pick(rng) for _ in range(count)]
    for row in np.flatnonzero(rng.random(count) < recipe.hollow) if recipe.hollow else ():
        pieces[row] = pieces[row].hollowed(rng, log_uniform(rng, *SHELLS))
    turns = Rotation.from_euler("y", rng.uniform(0, 2 * np.pi, (count, 1))).as_matrix()
    boxes = np.stack([piece.moved(turn, 1, np.zeros(3)).box for piece, turn in zip(pieces, turns, strict=True)])
    for shrinking in np.geomspace(1.5, 0.05, 700).clip(max=1):  # bulky pieces may not fit at the size asked for
        half = rng.permutation([1, rng.uniform(*recipe.breadth)]) / 2
        scales = shrinking * rng.uniform(*recipe.sizes[count], count)
        corners = _pack(rng, half - recipe.thickness, np.ptp(boxes, axis=1)[:, ::2] * scales[:, None])
        if corners is not None:
            shifts = np.insert(corners, 1, recipe.thickness - 0.5, axis=1) - boxes[:, 0] * scales[:, None]
            return half, list(map(Piece.moved, pieces, turns, scales, shifts))
    raise InputError(f"{count} objects of sizes {recipe.sizes[count]} do not fit in a room")


def _pack(rng: Generator, half: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """(K, 2) lowest corners at which (K, 2) rectangles fit on a floor, if some are found."""
    corners = np.empty((0, 2))
    for size in sizes:
        tries = rng.random((50, 1, 2)) * (2 * half - size) - half
        free = ~((tries < corners + sizes[: len(corners)]) & (tries + size > corners)).all(2).any(1)
        if (size > 2 * half).any() or not free.any():
            return None
        corners = np.vstack([corners, tries[free.argmax()]])
    return corners


def _slab(rng: Generator, outer: np.ndarray, inner: np.ndarray, axis: int, end: int, weight: float, n: int) -> Piece:
    """The floor or a wall, between two boxes. Only its inner face is sampled."""
    solid, face, normal = outer.copy(), inner.copy(), np.eye(3)[axis] * (1 - 2 * end)
    solid[1 - end, axis] = face[1 - end, axis] = inner[end, axis]
    area = np.delete(face[1] - face[0], axis).prod()
    surface = Cloud(rng.uniform(face[0], face[1], (n, 3)), np.tile(normal, (n, 1)))
    return Piece(surface, weight * area, lambda points: _within(points, solid))


def _sampled(rng: Generator, pieces: list[Piece], points: int, queries: int) -> CubeScene:
    boxes = [piece.box + np.array([[-0.11], [0.11]]) * (np.ptp(piece.box, axis=0) < 1e-9) for piece in pieces]

    def occupied(spots: np.ndarray) -> np.ndarray:
        result = np.zeros(len(spots), bool)
        for piece, (low, high) in zip(pieces, boxes, strict=True):
            near = np.flatnonzero(_within(spots, np.array([low - 0.02, high + 0.02])))
            result[near] |= piece.contains(spots[near])
        return result

    areas = np.array([piece.area for piece in pieces])
    counts = rng.multinomial(points + points // 4, areas / areas.sum())
    parts = [piece.surface[np.arange(n) % len(piece.surface)] for piece, n in zip(pieces, counts, strict=True)]
    surface = Cloud.merge(parts)
    assert surface.normals is not None
    bare = np.flatnonzero(~occupied(surface.points + 1e-3 * surface.normals))  # not where two pieces touch
    spots = rng.uniform(-HALF, HALF, (queries, 3)).astype(np.float16).astype(np.float32)  # as a file will hold them
    return CubeScene(surface[np.resize(rng.permutation(bare), points)], spots, occupied(spots))


def _within(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce([(x >= low) & (x <= high) for x, low, high in zip(points.T, *box, strict=True)])
