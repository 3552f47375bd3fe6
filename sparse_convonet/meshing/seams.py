"""One mesh from tiles that overlap.

Two tiles' fields differ a little, and a node's sign decides the triangles around it. So a tile takes the samples on
its border from the tiles before it. Both then cross the same edges there, and vertices are welded by their edges.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ..sparse import keys
from .lattice import COLUMNS, KeyedRows, where
from .surface import Surface


class Seams:
    def __init__(self, boxes: Tensor) -> None:
        """(T, 2, 3) lowest and highest nodes of the tiles' own parts, which fill space. Tiles must begin in order."""
        self.boxes = boxes
        self._borders: list[Future[tuple[Tensor, Tensor]]] = [Future() for _ in boxes]

    @contextmanager
    def shared(self, tile: int) -> Iterator[KeyedRows]:
        """The samples that earlier tiles took on this one's border. On leaving, its own are left for later tiles."""
        known, (low, high), earlier = KeyedRows(COLUMNS), self.boxes[tile], self.boxes[:tile]
        for other in where(((earlier[:, 0] <= high) & (earlier[:, 1] >= low)).all(1)).tolist():
            nodes, samples = self._borders[other].result()
            if len(nodes):
                new = known.get(nodes)[1]
                known.add(nodes[new], samples[new])
        yield known
        nodes = keys.distinct(torch.cat([run[self._on_border(tile, run)] for run, _ in known.runs] or [low[:0]]))
        self._borders[tile].set_result((nodes, known.get(nodes)[0]))

    def release(self, tile: int) -> None:
        """Let no tile wait for this one, which has failed or has found no surface."""
        if not self._borders[tile].done():
            self._borders[tile].set_result((self.boxes.new_empty(0), torch.empty(0, COLUMNS)))

    def own_part(self, tile: int, surface: Surface) -> tuple[Surface, Tensor]:
        """The faces in a tile's own cells, in host memory, and the rows of the vertices on its border."""
        assert surface.edges is not None
        cells = surface.at_corners(keys.unpack(surface.edges)[0].int()).amin(0)
        low, high = self.boxes[tile].to(cells.device)
        part = surface.select(((cells >= low) & (cells < high)).all(1))
        assert part.edges is not None
        border = where(self._on_border(tile, part.edges))
        columns = part.vertices, part.faces, part.seen, part.edges[border]
        return Surface(*(column.cpu() for column in columns)), border.cpu()

    def _on_border(self, tile: int, nodes: Tensor) -> Tensor:
        coords, (low, high) = keys.unpack(nodes)[0], self.boxes[tile].to(nodes.device)
        return ((coords == low) | (coords == high)).any(1) & ((coords >= low) & (coords <= high)).all(1)


class Weld:
    """A surface that grows in place, because the mesh of a large scan leaves no memory for a copy."""

    def __init__(self) -> None:
        self._columns: list[np.ndarray] = [
            np.empty((0, 3), np.float32),
            np.empty((0, 3), np.int64),
            np.empty(0, np.float32),
        ]
        self._numbers = KeyedRows(1, torch.int64)  # of the vertices on borders, by their edges

    @property
    def surface(self) -> Surface:
        """A view, which must not be used after the next addition."""
        return Surface(*map(torch.from_numpy, self._columns))

    def add(self, part: Surface, border: Tensor) -> None:
        """What `Seams.own_part` gives."""
        assert part.edges is not None
        earlier, unmet = self._numbers.get(part.edges)
        is_new = torch.ones_like(part.seen, dtype=torch.bool).index_fill_(0, border, False)
        is_new[border[unmet]] = True
        numbers = len(self._columns[0]) - 1 + is_new.cumsum(0)
        numbers[border] = numbers[border].where(is_new[border], earlier[:, 0])
        self._numbers.add(part.edges[unmet], numbers[border[unmet], None])
        faces = numbers.index_select(0, part.faces.flatten()).view(-1, 3)
        self.extend(Surface(part.vertices[is_new], faces, part.seen[is_new]))

    def extend(self, more: Surface) -> None:
        """Its faces number their vertices as the whole does."""
        for column, values in zip(self._columns, (more.vertices, more.faces, more.seen), strict=True):
            count = len(column)
            column.resize((count + len(values), *column.shape[1:]), refcheck=False)  # pages are moved, not copied
            column[count:] = values.numpy()
