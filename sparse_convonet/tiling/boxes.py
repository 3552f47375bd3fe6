"""Cutting a scan into boxes that each fit in memory, with a margin of their surroundings."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import torch
from torch import Tensor

from ..sparse import keys
from .costs import BLOCK, Workload

SAMPLE = 200_000  # points that stand for all in weighing a box
PART = 1 << 20  # points that are sorted at a time
LEEWAY = 0.06  # of a box's cost, by which a cut may move to pass through less


@dataclass(frozen=True)
class Tile:
    box: Tensor  # (2, 3) whole numbers of voxels: the part of space that is this tile's own
    rows: Tensor  # of the scan's points in that part or its margin, in their order

    def owns(self, xyz: Tensor, margin: int = 0) -> Tensor:
        low, high = self.box.to(xyz.device)
        return ((xyz >= low - margin) & (xyz < high + margin)).all(1)


def tiles(
    points: Tensor, workload: Workload, per_point: float, per_block: float, budget: float, margin: int, unit: int = 1
) -> list[Tile]:
    """Boxes that fill space, in each of which the (N, 3) points and their blocks cost no more bytes than `budget`.

    The workload and the margin are in voxels of `unit` times the points' own.
    """
    sample, blocks = points[:SAMPLE] / unit, torch.from_numpy(workload.blocks)
    costs = [torch.full((len(sample),), per_point * len(points) / len(sample)), torch.full((len(blocks),), per_block)]

    def split(box: Tensor, rows: Tensor, places: Tensor, costs: Tensor) -> Iterator[Tile]:
        cut = _best_cut(box, places, costs, costs.sum().item() / budget, margin)
        if cut is None:  # only a far too dense spot can still be too large, and a sample of it will do
            yield Tile(box * unit, rows[: int(budget / per_point)])
            return
        axis, position = cut
        along = points[:, axis].index_select(0, rows).div_(unit)
        for end, is_near in ((1, lambda x: x < position + margin), (0, lambda x: x >= position - margin)):
            half, near = box.clone(), is_near(places[:, axis])
            half[end, axis] = position
            yield from split(half, rows[is_near(along)], places[near], costs[near])

    everywhere, rows = torch.tensor([[-keys.BIAS] * 3, [keys.BIAS] * 3]), torch.arange(len(points), dtype=torch.int32)
    return list(split(everywhere // unit, rows, torch.cat([sample, blocks]), torch.cat(costs).double()))


def _best_cut(box: Tensor, places: Tensor, costs: Tensor, excess: float, margin: int) -> tuple[int, int] | None:
    """The axis and position that part a box in proportion to the tiles that it needs, and repeat the least."""
    if excess <= 1:
        return None
    parts, total, reach = ceil(1.2 * excess), costs.sum(), margin // BLOCK
    options = []
    for axis in range(3):
        layers = (places[:, axis] / BLOCK).floor().long()
        first = int(layers.min())
        below = torch.nn.functional.pad(torch.bincount(layers - first, costs).cumsum(0), (1, 0))
        cuts = torch.arange(reach + 1, max(len(below) - reach - 1, reach + 1))
        cuts = cuts[(BLOCK * (first + cuts) > box[0, axis]) & (BLOCK * (first + cuts) < box[1, axis])]
        if len(cuts):
            uneven = (below[cuts] / total - parts // 2 / parts).abs()
            waste = (below[cuts + reach] - below[cuts - reach]) / total + uneven / 4 + 3 * (uneven - LEEWAY).relu()
            options.append((float(waste.min()), axis, BLOCK * (first + int(cuts[waste.argmin()]))))
    return min(options)[1:] if options else None


def outline(points: Tensor, side: int) -> Tensor:
    """The rows of one of (N, 3) points from each cube of that side: all of a sparse region, little of a dense one."""
    known, rows = torch.empty(0, dtype=torch.int64), []
    for start in range(0, len(points), PART):
        found, own = keys.grouped(keys.cells(points[start : start + PART], side))
        firsts = found.scatter_reduce(0, own, torch.arange(start, start + len(own)), "amin", include_self=False)
        rows.append(firsts[keys.find(known, found) < 0])
        known = keys.distinct(torch.cat([known, found]))
    return torch.cat(rows).int()
