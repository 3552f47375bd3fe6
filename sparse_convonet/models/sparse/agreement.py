"""One side for each smooth stretch of surface. A guess that flips mid-wall would leave a crack."""

import torch
from torch import Tensor

from ...sparse import SparseTensor, average, components, keys

FLAT = 0.35  # a cell's points show a normal if their thickness is below this share of their breadth
SMOOTH = 0.9  # the least cosine between the normals of cells that are linked
STEP = 1.0  # voxels: the most that they may be offset along those normals
MAJORITY = 0.3  # a weaker mean vote decides nothing, as on a board that was seen from both sides


def agreed(guesses: SparseTensor, xyz: Tensor, rows: Tensor) -> Tensor:
    """(C, 3) guesses, one for each cell, raised to their stretch's mean vote. The (N, 3) points lie in (N,) rows."""
    count = len(guesses.voxels)
    centres = average(xyz, rows, count)
    offsets = xyz - centres[rows]
    spreads = average((offsets[:, :, None] * offsets[:, None]).flatten(1), rows, count)
    variances, axes = torch.linalg.eigh(spreads.view(-1, 3, 3))
    normals = axes[..., 0]  # of either sign
    flat = (variances[:, 0] < FLAT**2 * variances[:, 1]) & (torch.bincount(rows) > 4)

    here, there = keys.adjacent(guesses.voxels.keys)
    cosines = (normals[here] * normals[there]).sum(1)
    between = (normals[here] + cosines.sign()[:, None] * normals[there]) / 2
    steps = (between * (centres[here] - centres[there])).sum(1)
    linked = flat[here] & flat[there] & (cosines.abs() > SMOOTH) & (steps.abs() < STEP)
    # Node 2i is the side of cell i that its normal points to, and 2i + 1 the other. Links join sides that go on.
    links = torch.stack([2 * here, 2 * there + (cosines < 0)], dim=1)[linked]
    sides = components(torch.cat([links, links ^ 1]), 2 * count)

    votes = (guesses.features * normals).sum(1)
    tally = average(torch.stack([votes, -votes], dim=1).view(-1, 1), sides, 2 * count)[sides[::2], 0]
    overruled = (tally.abs() > MAJORITY) & (votes * tally < tally**2)
    return guesses.features + ((tally - votes) * overruled)[:, None] * normals
