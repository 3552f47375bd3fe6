"""Samples of a field at voxel centres, each taken once and only when asked for."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..sparse import keys

Logits = Callable[[Tensor], Tensor]  # (M, 3) in voxel units to (M, 2): occupied, and seen
OCCUPIED, SEEN, XYZ = 0, 1, slice(2, 5)  # the columns of a sample: two logits and where they were taken
DOUBT = -3.0  # air with a logit above this may be beside a part too thin for the lattice


def where(mask: Tensor) -> Tensor:
    """The indices that an (N,) mask selects. Each use of a mask would find them again, and wait for a GPU to do so."""
    return mask.nonzero()[:, 0]


class KeyedRows:
    """A growing map from keys to rows. It keeps a few sorted runs, so that adding a little costs little."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.runs: list[tuple[Tensor, Tensor]] = []

    def get(self, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """(N, width) rows for (N,) keys, and the indices of the keys that are missing."""
        rows = torch.empty(len(wanted), self.width, device=wanted.device)
        missing = torch.arange(len(wanted), device=wanted.device)
        for run_keys, run_rows in self.runs:
            found = keys.find(run_keys, wanted[missing])
            present = where(found >= 0)
            rows[missing[present]], missing = run_rows[found[present]], missing[found < 0]
        return rows, missing

    def add(self, new_keys: Tensor, rows: Tensor) -> None:
        """The keys must be sorted and new."""
        while self.runs and len(self.runs[-1][0]) <= 2 * len(new_keys):
            old_keys, old_rows = self.runs.pop()
            new_keys, order = torch.cat([old_keys, new_keys]).sort()
            rows = torch.cat([old_rows, rows]).index_select(0, order)
        self.runs.append((new_keys, rows))


class Lattice:
    """Node (i, j, k) is the centre of that voxel, and cell (i, j, k) is the cube that has it as its lowest corner."""

    def __init__(self, logits: Logits, refinements: int) -> None:
        self.logits, self.refinements = logits, refinements
        self._known = KeyedRows(5)

    def samples(self, nodes: Tensor) -> Tensor:
        """(N, 5) samples for (N,) sorted, distinct node keys."""
        samples, missing = self._known.get(nodes)
        samples[missing] = fresh = self._sample(keys.unpack(nodes[missing])[0] + 0.5)
        self._known.add(nodes[missing], fresh)
        return samples

    def corners(self, cells: Tensor, size: int = 1) -> Tensor:
        """(N, 8, 2) logits at the corners of (N,) cells, `size` voxels wide."""
        corners = keys.spread(cells, size * keys.CORNERS)
        nodes = keys.distinct(corners)
        return self.samples(nodes)[:, :2][torch.searchsorted(nodes, corners).T]

    def _sample(self, xyz: Tensor) -> Tensor:
        """A node in doubt looks in its voxel's octants, then in the best one's, and moves to any solid that it finds.

        So thin parts are kept, while cells stay cubes that join without cracks, and walls get no extra triangles.
        """
        samples = torch.cat([self.logits(xyz), xyz], dim=1)
        rows, best = torch.arange(len(xyz), device=xyz.device), samples
        for depth in range(self.refinements):
            doubtful = where((best[:, OCCUPIED] <= 0) & (best[:, OCCUPIED] > DOUBT / 2**depth))
            rows = rows[doubtful]
            octants = best[doubtful, None, XYZ] + (keys.CORNERS.to(xyz.device, non_blocking=True) - 0.5) / 2 ** (
                depth + 1
            )
            finer = torch.cat([self.logits(octants.flatten(0, 1)).view(-1, 8, 2), octants], dim=2)
            best = finer[torch.arange(len(rows), device=xyz.device), finer[..., OCCUPIED].argmax(1)]
            solid = where(best[:, OCCUPIED] > 0)
            samples[rows[solid]] = best[solid]
        return samples
