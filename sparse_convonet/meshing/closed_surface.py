"""The paper's kind of mesh: all of a bounded field's surface, closed, however far it lies from the points."""

import torch
from torch import Tensor

from .extraction import extract_surface
from .lattice import Logits
from .surface import Surface

STRIDE = 4  # voxels between the samples of the first search


def closed_surface(logits: Logits, points: Tensor, bounds: Tensor) -> Surface:
    """For a field that is air beyond its (2, 3) bounds, and its scan's (N, 3) points."""
    seeds = torch.cat([points, _crossings(logits, bounds)])
    return extract_surface(logits, seeds, levels=0, refinements=0)


def _crossings(logits: Logits, bounds: Tensor) -> Tensor:
    """(N, 3) voxel centres along every edge of a coarse lattice that joins solid and air."""
    lines = [torch.arange(int(low) - 1, int(high) + STRIDE + 1, STRIDE) + 0.5 for low, high in bounds.T]
    nodes = torch.stack(torch.meshgrid(lines, indexing="ij"), dim=-1).to(bounds.device)
    solid = logits(nodes.flatten(0, 2))[:, 0].view(nodes.shape[:3]) > 0
    found = []
    for axis, step in enumerate(torch.eye(3, device=nodes.device)):
        starts = nodes[solid != solid.roll(-1, axis)]  # the outermost nodes are all air
        found += [starts + offset * step for offset in range(STRIDE)]
    return torch.cat(found)
