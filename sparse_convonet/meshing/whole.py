"""The paper's kind of mesh: all of a bounded field's surface, closed, however far it lies from the points."""

import torch
from torch import Tensor

from .extraction import extract_surface
from .implicit import Implicit
from .surface import Surface

STRIDE = 4  # voxels between the samples of the first search


def whole_surface(field: Implicit) -> Surface:
    seeds = torch.cat([field.points, _crossings(field)])
    return extract_surface(field.solidity, seeds, levels=0, refinements=0)


def _crossings(field: Implicit) -> Tensor:
    """(N, 3) voxel centres along every edge of a coarse lattice that joins solid and air."""
    assert field.bounds is not None
    lines = [torch.arange(int(low) - 1, int(high) + STRIDE + 1, STRIDE) + 0.5 for low, high in field.bounds.T]
    nodes = torch.stack(torch.meshgrid(lines, indexing="ij"), dim=-1).to(field.bounds.device)
    solid = field.solidity(nodes.flatten(0, 2))[:, 0].view(nodes.shape[:3]) > 0
    found = []
    for axis, step in enumerate(torch.eye(3, device=nodes.device)):
        starts = nodes[solid != solid.roll(-1, axis)]  # the outermost nodes are all air
        found += [starts + offset * step for offset in range(STRIDE)]
    return torch.cat(found)
