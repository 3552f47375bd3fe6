"""Flat walls. The network averages noise over a few voxels; a plane can average it over a whole wall.

A set of vertices is held as its (4, 4) moments, the sum of outer products of (x, y, z, 1), so sets add up. A plane is
four numbers whose product with (x, y, z, 1) is the height above it.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from ..sparse import keys, sum_by
from .surface import Surface

PATCH, ROUNDS = 5, 6  # a patch's side in voxels, and how many patches far its plane can reach
WIDE = 100  # vertices, of which a plane needs more to count
RIPPLES = (0.005, 0.035)  # in voxels: the least and the most that a flat patch is taken to be rough
JOINS, FITS, MOVES = 5, 8, 11  # ripples within which patches share a plane, a patch is flat, and a vertex is moved


def flattened(surface: Surface) -> Surface:
    """Vertices move onto the widest plane that explains their patch as well as the mesh's own ripple allows."""
    xyz, normals = pad(surface.vertices.double(), (0, 1), value=1), surface.vertex_normals()
    facing = torch.cat([normals, -normals], dim=1).argmax(1)  # parts a corner's walls, and a board's two sides
    names = keys.pack((surface.vertices / PATCH).floor().long(), facing)
    patches = keys.distinct(names)
    rows = torch.searchsorted(patches, names)
    own = sum_by(rows, xyz[:, :, None] * xyz[:, None], len(patches))
    planes = _fit(own, sum_by(rows, normals, len(patches)).double())
    full = own[:, 3, 3] > PATCH**2 / 2
    if not full.any():
        return surface
    ripple = _misfit(own, planes)[full].quantile(0.3).sqrt().clamp(*RIPPLES)

    here, there = keys.adjacent(patches)
    wide, own_here = own, own[here]
    for _ in range(ROUNDS):  # each patch takes in the sets of the neighbours whose planes explain it
        trust = 0.3 * torch.exp(-_misfit(own_here, planes[there]) / (JOINS * ripple) ** 2)
        wide = own + sum_by(here, trust[:, None, None] * wide[there], len(patches))
        planes = _fit(wide, planes[:, :3])

    flat = _within(_misfit(own, planes).sqrt(), FITS * ripple) * (1 - _within(wide[:, 3, 3], WIDE))
    planes = planes[rows]
    heights = (xyz * planes).sum(1)
    moves = heights * flat[rows] * _within(heights, MOVES * ripple)
    return replace(surface, vertices=surface.vertices - (moves[:, None] * planes[:, :3]).float())


def _fit(moments: Tensor, guesses: Tensor) -> Tensor:
    """(P, 4) planes through (P, 4, 4) moments, by one step of inverse iteration from (P, 3) guesses at the normals."""
    moments = moments / moments[:, 3:, 3:]
    centres, slack = moments[:, 3, :3], 1e-3 * torch.eye(3, device=moments.device)  # a few vertices keep the guess
    spread = moments[:, :3, :3] - centres[:, :, None] * centres[:, None] + slack
    adjugate = torch.linalg.cross(spread.roll(-1, 1), spread.roll(1, 1))
    normals = normalize((adjugate * guesses[:, None]).sum(2))
    return torch.cat([normals, -(normals * centres).sum(1, keepdim=True)], dim=1)


def _misfit(moments: Tensor, planes: Tensor) -> Tensor:
    """(P,) mean squared heights of sets above planes."""
    return ((moments * planes[:, None]).sum(2) * planes).sum(1).abs() / moments[:, 3, 3]


def _within(values: Tensor, limit: Tensor | float) -> Tensor:
    """A soft step from 1 to 0 around the limit."""
    return torch.exp(-((values / limit) ** 4))
