"""Samples of a field at the centres of an octree's leaves, each taken once and only when asked for."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..sparse import Octree, keys
from ..sparse.octree import level_of
from .implicit import seen_facing

Logits = Callable[[Tensor], Tensor]  # (M, 3) in voxel units to the logits of a `Field`
OCCUPIED, SEEN, XYZ, COLUMNS = 0, 1, slice(2, 5), 5  # of a sample: two logits and where they were taken
DOUBT = -3.0  # air with a logit above this may be beside a part too thin for the lattice
STEEP = 3.0  # logits, by which a wall's field climbs from one node to the next


def where(mask: Tensor) -> Tensor:
    """The indices that an (N,) mask selects. Each use of a mask would find them again, and wait for a GPU to do so."""
    return mask.nonzero()[:, 0]


class KeyedRows:
    """A growing map from keys to rows. It keeps a few sorted runs, so that adding a little costs little."""

    def __init__(self, width: int, dtype: torch.dtype = torch.float32) -> None:
        self.width, self.dtype = width, dtype
        self.runs: list[tuple[Tensor, Tensor]] = []

    def get(self, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """(N, width) rows for (N,) keys, and the indices of the keys that are missing."""
        rows = torch.empty(len(wanted), self.width, dtype=self.dtype, device=wanted.device)
        missing = torch.arange(len(wanted), device=wanted.device)
        for number, (run_keys, run_rows) in enumerate(self.runs):
            found = keys.find(run_keys, wanted[missing] if number else wanted)
            if number:
                present = where(found >= 0)
                rows[missing[present]] = run_rows.index_select(0, found[present])
            else:  # the longest run holds most, and one gather is faster than choosing them
                rows = run_rows.index_select(0, found.clamp(min=0))
            missing = missing[where(found < 0)]
        return rows, missing

    def add(self, new_keys: Tensor, rows: Tensor) -> None:
        """The keys must be sorted and new."""
        while self.runs and len(self.runs[-1][0]) <= 2 * len(new_keys):
            old_keys, old_rows = self.runs.pop()
            new_keys, order = keys.sort(torch.cat([old_keys, new_keys]))
            rows = torch.cat([old_rows, rows]).index_select(0, order)
        if len(new_keys):
            self.runs.append((new_keys, rows))


class Lattice:
    """The dual grid of an octree (Schaefer and Warren 2004), in which cells of mixed sizes join without cracks.

    A node is a leaf. Cell (i, j, k) has as its corners the leaves of the eight finest voxels from (i, j, k) on, so a
    large leaf may be several of them. Only the cells around a corner of some leaf have any volume.
    """

    def __init__(self, logits: Logits, octree: Octree, refinements: int, known: KeyedRows) -> None:
        self.logits, self.octree, self.refinements, self.known = logits, octree, refinements, known

    def samples(self, nodes: Tensor) -> Tensor:
        """(N, 5) samples for (N,) sorted, distinct node keys."""
        samples, missing = self.known.get(nodes)
        lowest, levels = keys.unpack(nodes[missing])
        xyz = lowest + (1 << levels)[:, None] / 2
        samples.index_copy_(0, missing, fresh := self._sample(xyz))
        if self.refinements:
            doubtful = missing[where((fresh[:, OCCUPIED] <= 0) & (fresh[:, OCCUPIED] > DOUBT))]
            doubtful = doubtful[where(~_beside_a_wall(nodes, samples[:, OCCUPIED], doubtful))]
            self._refine(samples, doubtful, 1 << level_of(nodes[doubtful]))
        self.known.add(nodes[missing], samples.index_select(0, missing))
        return samples

    def corners(self, cells: Tensor, size: int = 1) -> tuple[Tensor, Tensor]:
        """The (8, N) nodes at the corners of (N,) cells, `size` voxels wide, and their (8, N, 2) logits."""
        corners = keys.spread(cells, size * keys.CORNERS)
        voxels = keys.distinct(corners)
        nodes, rows = keys.grouped(self.octree.leaves(voxels))
        rows, logits = rows.index_select(0, keys.find(voxels, corners).flatten()), self.samples(nodes)[:, :2]
        return nodes.index_select(0, rows).view(8, -1), logits.contiguous().index_select(0, rows).view(8, -1, 2)

    def cells_at(self, xyz: Tensor) -> Tensor:
        """The sorted cells around the nearest corners of the leaves that hold (N, 3) places."""
        halves = keys.distinct(keys.pack((xyz - 0.5).floor().long()))
        sizes = (1 << level_of(self.octree.leaves(halves)))[:, None]
        return keys.distinct(keys.pack((keys.unpack(halves)[0] + 1 + sizes // 2 & -sizes) - 1))

    def _sample(self, xyz: Tensor) -> Tensor:
        logits = self.logits(xyz)
        return torch.cat([logits[:, :1], seen_facing(logits)[:, None], xyz], dim=1)

    def _refine(self, samples: Tensor, rows: Tensor, sizes: Tensor) -> None:
        """A node in doubt looks in its voxel's octants, then in the best one's, and moves to any solid that it finds.

        So thin parts are kept, while cells stay cubes that join without cracks, and walls get no extra triangles.
        """
        best, offsets = samples[rows], keys.CORNERS.to(rows.device, non_blocking=True) - 0.5
        for depth in range(1, self.refinements + 1):
            octants = (best[:, None, XYZ] + offsets * sizes[:, None, None] / 2**depth).flatten(0, 1)
            finer = self._sample(octants)
            chosen = finer[:, OCCUPIED].view(-1, 8).argmax(1) + torch.arange(0, len(finer), 8, device=rows.device)
            best = finer.index_select(0, chosen)
            solid = where(best[:, OCCUPIED] > 0)
            samples[rows[solid]] = best[solid]
            if depth < self.refinements:
                doubtful = where((best[:, OCCUPIED] <= 0) & (best[:, OCCUPIED] > DOUBT / 2**depth))
                rows, best, sizes = rows[doubtful], best[doubtful], sizes[doubtful]


def _beside_a_wall(nodes: Tensor, occupied: Tensor, rows: Tensor) -> Tensor:
    """Whether the field climbs through some of the (N,) nodes into a solid, which explains the doubt about them."""
    steps = keys.shift(keys.FACING).to(nodes.device, non_blocking=True)[:, None] << level_of(nodes[rows])
    found = keys.find(nodes, nodes[rows] + steps)
    around, own = occupied[found].masked_fill(found < 0, -torch.inf).view(2, 3, -1), occupied[rows]
    return ((around > (own + STEEP).clamp(min=0)) & (around.flip(0) < own - STEEP)).any(0).any(0)
