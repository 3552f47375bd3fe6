"""One mesh from tiles that overlap.

Two tiles' fields differ a little, and a node's sign decides the triangles around it. So a tile takes the samples on
its border from the tiles before it. Both then cross the same edges there, and vertices are welded by their edges.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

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
        """The faces in a tile's own cells, compact and in host memory, and the rows of the vertices on its border."""
        assert surface.edges is not None
        cells = surface.at_corners(keys.unpack(surface.edges)[0].int()).amin(0)
        low, high = self.boxes[tile].to(cells.device)
        part = surface.select(((cells >= low) & (cells < high)).all(1))
        assert part.edges is not None
        border = where(self._on_border(tile, part.edges))
        columns = part.vertices, part.faces.int(), part.seen, part.edges[border]
        return Surface(*(column.cpu() for column in columns)), border.cpu()

    def _on_border(self, tile: int, nodes: Tensor) -> Tensor:
        coords, (low, high) = keys.unpack(nodes)[0], self.boxes[tile].to(nodes.device)
        return ((coords == low) | (coords == high)).any(1) & ((coords >= low) & (coords <= high)).all(1)


def welded(parts: Iterable[tuple[Surface, Tensor]]) -> Surface:
    """One surface, with 32-bit faces, from what `Seams.own_part` gives."""
    numbers, count = KeyedRows(1, torch.int32), 0
    columns: tuple[list[Tensor], ...] = [], [], []
    for part, border in parts:
        assert part.edges is not None
        earlier, unmet = numbers.get(part.edges)
        is_new = torch.ones_like(part.seen, dtype=torch.bool).index_fill_(0, border, False)
        is_new[border[unmet]] = True
        renumbered = (count - 1 + is_new.cumsum(0)).int()
        renumbered[border] = renumbered[border].where(is_new[border], earlier[:, 0])
        numbers.add(part.edges[unmet], renumbered[border[unmet], None])
        faces = renumbered.index_select(0, part.faces.flatten()).view(-1, 3)
        for column, values in zip(columns, (part.vertices[is_new], faces, part.seen[is_new]), strict=True):
            column.append(values)
        count += int(is_new.sum())
    return Surface(*map(_joined, columns))


def _joined(parts: list[Tensor]) -> Tensor:
    whole = torch.cat(parts)
    parts.clear()
    return whole
