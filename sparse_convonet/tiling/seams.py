"""One mesh from tiles that overlap.

Two tiles' fields differ a little, and a node's sign decides the triangles around it. So a tile takes the leaves on
its border, and their samples, from the tiles before it. Both then cross the same edges there, and vertices are
welded by their edges.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..meshing.lattice import COLUMNS, KeyedRows, where
from ..meshing.surface import PART, Surface
from ..meshing.untangling import untangle
from ..sparse import Octree, keys
from ..sparse.octree import BLOCK, block_bounds

HEM = 4  # leaves from a border, within which faces are checked again once they are welded


class Border(NamedTuple):
    blocks: dict[int, Tensor]  # of the octree
    nodes: Tensor
    samples: Tensor


class TileMesh(NamedTuple):
    surface: Surface
    border: Tensor  # the rows of the vertices that other tiles may have too
    edges: Tensor  # their names
    hem: Tensor  # the rows of the vertices near those, whose faces may meet another tile's


class Seams:
    def __init__(self, boxes: Tensor) -> None:
        """(T, 2, 3) lowest and highest nodes of the tiles' own parts, which fill space. Tiles must begin in order."""
        self.boxes = boxes
        self._borders: list[Future[Border | None]] = [Future() for _ in boxes]

    @contextmanager
    def shared(self, tile: int, octree: Octree) -> Iterator[tuple[Octree, KeyedRows]]:
        """The tile's octree and samples, as far as earlier tiles settled them. On leaving, its own are left for later.

        All tiles' octrees have the same top.
        """
        reach = BLOCK << octree.top
        known, (low, high), earlier = KeyedRows(COLUMNS), self.boxes[tile], self.boxes[:tile]
        blocks = dict(octree.blocks)
        for other in where(((earlier[:, 0] <= high + reach) & (earlier[:, 1] >= low - reach)).all(1)).tolist():
            if border := self._borders[other].result():
                for level, own in blocks.items():
                    free = own[~self._touches(other, *block_bounds(own, level))]
                    blocks[level] = keys.distinct(torch.cat([free, border.blocks[level]]))
                if len(new := known.get(border.nodes)[1]):
                    known.add(border.nodes[new], border.samples[new])
        yield Octree(blocks, octree.top), known

        outer = {level: own[self._on_border(tile, *block_bounds(own, level))] for level, own in blocks.items()}
        lowest, levels = keys.unpack(known.numbers.keys)
        rows = where(self._on_border(tile, lowest, lowest + (1 << levels)[:, None] - 1))
        self._borders[tile].set_result(Border(outer, known.numbers.keys[rows], known.rows[rows]))

    def release(self, tile: int) -> None:
        """Let no tile wait for this one, which has failed or has found no surface."""
        if not self._borders[tile].done():
            self._borders[tile].set_result(None)

    def own_part(self, tile: int, surface: Surface) -> TileMesh:
        """The faces in a tile's own cells, untangled and in host memory."""
        assert surface.origins
        cells = keys.unpack(surface.origins.cells)[0]
        part = surface.select(self._touches(tile, cells + 1, cells))
        assert part.origins and part.homes is not None
        edges, sizes = keys.unpack(part.origins.edges)[0], part.origins.sizes[:, None]
        border = where(~self._touches(tile, edges + sizes + 1, edges - 1))
        hem = where(~self._touches(tile, edges + (HEM + 1) * sizes, edges - HEM * sizes))
        homes = part.homes.cpu()
        own = Surface(part.vertices.cpu(), part.faces.cpu(), part.seen.cpu(), homes=homes)
        untangle(own.vertices, own.faces, homes)
        return TileMesh(own, border.cpu(), part.origins.edges[border].cpu(), hem.cpu())

    def _touches(self, tile: int, lowest: Tensor, highest: Tensor) -> Tensor:
        """(N,) whether boxes with (N, 3) lowest and highest voxels hold any voxel of the tile's cells."""
        low, high = self.boxes[tile].to(lowest.device)
        return ((highest >= low) & (lowest <= high)).all(1)

    def _on_border(self, tile: int, lowest: Tensor, highest: Tensor) -> Tensor:
        return self._touches(tile, lowest, highest) & ~self._touches(tile, highest + 1, lowest - 1)


class Weld:
    """A surface that grows in place, because the mesh of a large scan leaves no memory for a copy."""

    def __init__(self) -> None:
        self._columns: list[np.ndarray] = [
            np.empty((0, 3), np.float32),
            np.empty((0, 3), np.int64),
            np.empty(0, np.float32),
        ]
        self._numbers = KeyedRows(1, torch.int64)  # of the vertices on borders, by their edges
        self._hems: list[tuple[Tensor, Tensor, Tensor]] = []  # vertices, their homes, and the faces among them

    @property
    def surface(self) -> Surface:
        """A view, which must not be used after the next addition."""
        vertices, faces, seen = map(torch.from_numpy, self._columns)
        return Surface(vertices, faces, seen)

    def add(self, part: Surface, border: Tensor, edges: Tensor, hem: Tensor) -> None:
        """What `Seams.own_part` gives."""
        earlier, unmet = self._numbers.get(edges)
        is_new = torch.ones_like(part.seen, dtype=torch.bool).index_fill_(0, border, False)
        is_new[border[unmet]] = True
        numbers = len(self._columns[0]) - 1 + is_new.cumsum(0)
        numbers[border] = numbers[border].where(is_new[border], earlier[:, 0])
        self._numbers.add(edges[unmet], numbers[border[unmet], None])
        faces = numbers.index_select(0, part.faces.flatten()).view(-1, 3)
        self.extend(Surface(part.vertices[is_new], faces, part.seen[is_new]))
        assert part.homes is not None
        hemmed = part.corners_in(torch.zeros_like(is_new).index_fill_(0, hem, True)) == 3
        self._hems.append((numbers[hem], part.homes[hem], faces[hemmed]))

    def untangle_seams(self) -> None:
        """Each part came untangled, but shares vertices that another tile has placed."""
        numbers, homes, faces = map(torch.cat, zip(*self._hems, strict=True))
        rows, local = keys.grouped(numbers)
        vertices = self.surface.vertices[rows]
        untangle(vertices, keys.find(rows, faces), torch.empty_like(vertices).index_copy_(0, local, homes))
        self.surface.vertices[rows] = vertices

    def keep(self, used: Tensor) -> None:
        """Drop the pieces whose vertices a (V,) mask does not hold."""
        numbers, whole = used.cumsum(0).sub_(1), self.surface

        def masked(values: Tensor) -> Iterator[Tensor]:
            return (part[mask] for part, mask in zip(values.split(PART), used.split(PART), strict=True))

        kept = (
            masked(whole.vertices),
            (numbers[faces[used[faces[:, 0]]]] for faces in whole.faces.split(PART)),
            masked(whole.seen),
        )
        for column, parts in zip(self._columns, kept, strict=True):
            count = 0
            for part in parts:
                column[count : count + len(part)], count = part.numpy(), count + len(part)
            column.resize((count, *column.shape[1:]), refcheck=False)

    def extend(self, more: Surface) -> None:
        """Its faces number their vertices as the whole does."""
        for column, values in zip(self._columns, (more.vertices, more.faces, more.seen), strict=True):
            count = len(column)
            column.resize((count + len(values), *column.shape[1:]), refcheck=False)  # pages are moved, not copied
            column[count:] = values.numpy()
