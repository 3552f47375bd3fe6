"""Samples of a field at the centres of an octree's leaves, each taken once and only when asked for.

They are kept in host memory, wherever the field is.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ..sparse import Octree, keys
from ..sparse.numbering import Numbering
from ..sparse.octree import level_of
from .implicit import seen_facing

Logits = Callable[[Tensor], Tensor]  # (M, 3) in voxel units to the logits of a `Field`
OCCUPIED, SEEN, XYZ, COLUMNS = 0, 1, slice(2, 5), 5  # of a sample: two logits and where they were taken
DOUBT = -3.0  # air with a logit above this may be beside a part too thin for the lattice
VISIBLE = 2.0  # the seen logit, below which such a part is not worth the search
OCTANTS = keys.CORNERS[[0, 3, 5, 6]] - 0.5  # every other one, which finds a plate or a rod along any axis
STEEP = 2.0  # logits, by which a wall's field at least climbs from the last node in the air to the next


def where(mask: Tensor) -> Tensor:
    """The indices that an (N,) mask selects. Each use of a mask would find them again, and wait for a GPU to do so."""
    return mask.nonzero()[:, 0]


def centres(leaves: Tensor) -> Tensor:
    """(N, 3) of (N,) leaves."""
    lowest, levels = keys.unpack(leaves)
    return lowest + (1 << levels)[:, None] / 2


class KeyedRows:
    """A growing map from keys to rows."""

    def __init__(self, width: int, dtype: torch.dtype = torch.float32) -> None:
        self.numbers, self._rows = Numbering(), torch.empty(1, width, dtype=dtype)

    @property
    def rows(self) -> Tensor:
        """(len(numbers), width), of which those of keys that were only just numbered are still to be written."""
        if len(self._rows) < (count := len(self.numbers)):
            old, self._rows = self._rows, self._rows.new_empty(2 * count, self._rows.shape[1])
            self._rows[: len(old)] = old
        return self._rows[:count]

    def get(self, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """(N, width) rows for (N,) keys, and the indices of the keys that are missing."""
        numbers = self.numbers.find(wanted)
        return self._rows.index_select(0, numbers.clamp(min=0)), where(numbers < 0)

    def add(self, new_keys: Tensor, rows: Tensor) -> None:
        numbers = self.numbers.add(new_keys)
        self.rows.index_copy_(0, numbers, rows)


class Lattice:
    """The dual grid of an octree (Schaefer and Warren 2004), in which cells of mixed sizes join without cracks.

    A node is a leaf. Cell (i, j, k) has as its corners the leaves of the eight finest voxels from (i, j, k) on, so a
    large leaf may be several of them. Only the cells around a corner of some leaf have any volume.
    """

    def __init__(
        self, logits: Logits, device: torch.device, octree: Octree, refinements: int, known: KeyedRows
    ) -> None:
        self.logits, self.device, self.octree, self.refinements, self.known = logits, device, octree, refinements, known

    def corners(self, cells: Tensor, size: int = 1) -> Tensor:
        """(N, 8) the `known` rows of the nodes at the corners of (N,) cells, `size` voxels wide."""
        first = len(self.known.numbers)
        rows = self.known.numbers.add(self.octree.leaves(cells[:, None] + keys.shift(size * keys.CORNERS)))
        if len(nodes := self.known.numbers.keys[first:]):
            fresh = self.known.rows[first:].copy_(self._sample(centres(nodes)))
            if self.refinements:
                doubtful = where((fresh[:, OCCUPIED] <= 0) & (fresh[:, OCCUPIED] > DOUBT) & (fresh[:, SEEN] > VISIBLE))
                doubtful = doubtful[where(~self._beside_a_wall(nodes[doubtful], fresh[doubtful, OCCUPIED]))]
                self._refine(fresh, doubtful, 1 << level_of(nodes[doubtful]))
        return rows

    def cells_at(self, xyz: Tensor) -> Tensor:
        """The sorted cells around the nearest corners of the leaves that hold (N, 3) places."""
        halves = keys.distinct(keys.cells(xyz - 0.5)).cpu()
        sizes = (1 << level_of(self.octree.leaves(halves)))[:, None]
        return keys.distinct(keys.pack((keys.unpack(halves)[0] + 1 + sizes // 2 & -sizes) - 1))

    def _sample(self, xyz: Tensor) -> Tensor:
        logits = self.logits(xyz.to(self.device))
        return torch.cat([torch.stack([logits[:, OCCUPIED], seen_facing(logits)], dim=1).cpu(), xyz], dim=1)

    def _refine(self, samples: Tensor, rows: Tensor, sizes: Tensor) -> None:
        """A node in doubt looks in its voxel's OCTANTS, then in the best one's, and moves to any solid that it finds.

        So thin parts are kept, while cells stay cubes that join without cracks, and walls get no extra triangles.
        """
        best = samples[rows]
        for depth in range(1, self.refinements + 1):
            octants = (best[:, None, XYZ] + OCTANTS * sizes[:, None, None] / 2**depth).flatten(0, 1)
            finer = self._sample(octants)
            chosen = finer[:, OCCUPIED].view(-1, len(OCTANTS)).argmax(1) + torch.arange(0, len(finer), len(OCTANTS))
            best = finer.index_select(0, chosen)
            solid = where(best[:, OCCUPIED] > 0)
            samples[rows[solid]] = best[solid]
            if depth < self.refinements:
                doubtful = where((best[:, OCCUPIED] <= 0) & (best[:, OCCUPIED] > DOUBT / 2**depth))
                rows, best, sizes = rows[doubtful], best[doubtful], sizes[doubtful]

    def _beside_a_wall(self, nodes: Tensor, own: Tensor) -> Tensor:
        """(N,) whether the field climbs through nodes with those logits into a solid, which explains their doubt."""
        samples, missing = self.known.get((nodes + (keys.shift(keys.FACING)[:, None] << level_of(nodes))).flatten())
        around = samples[:, OCCUPIED].index_fill(0, missing, -torch.inf).view(2, 3, -1)
        return ((around > (own + STEEP).clamp(min=0)) & (around.flip(0) < own)).any(0).any(0)
