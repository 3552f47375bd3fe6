"""A fair sample of each small cube of space, which prefers points that were seen from nearby."""

import numpy as np

from ..budget import reserve

CELL, PER_CELL = 0.1, 24  # the most points that are kept in a cube of this size
MANY = 4_000_000  # points, beyond which a cube keeps fewer, down to one
BATCH = 1_000_000  # the fewest new points that are thinned at a time


class Reservoir:
    def __init__(self) -> None:
        self.rng, self.per_cell = np.random.default_rng(0), PER_CELL
        self.parts: list[tuple[np.ndarray, np.ndarray]] = []  # the points' cubes, and their costs

    @property
    def is_full(self) -> bool:
        kept, *new = (len(cells) for cells, _ in self.parts)
        return sum(new) > max(BATCH, kept // 2)

    def add(self, points: np.ndarray, sensor: np.ndarray) -> None:
        """(N, 3) points, seen from one (3,) place."""
        cells = np.zeros(len(points), np.int64)
        for axis in points.T:  # borders are blurred, or a cube beside a wall would fill with its noise
            cells = cells << 21 ^ np.floor(axis / CELL + self.rng.random(len(axis))).astype(np.int64) & (1 << 21) - 1
        self.parts.append((cells, np.square(points - sensor).sum(axis=1) * self.rng.random(len(points))))

    def thin(self) -> np.ndarray:
        """The rows that it keeps, among those that it last kept and those added since."""
        reserve(200 * sum(len(cells) for cells, _ in self.parts), "joining its sweeps")
        cells, costs = map(np.concatenate, zip(*self.parts, strict=True))
        order = np.lexsort([costs, cells])
        ranks = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
        while self.per_cell > 1 and np.count_nonzero(ranks < self.per_cell) > MANY:
            self.per_cell -= 1
        rows = order[ranks < self.per_cell]
        self.parts = [(cells[rows], costs[rows])]
        return rows
