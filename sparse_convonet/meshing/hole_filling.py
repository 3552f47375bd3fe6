"""The open edges of a surface, and which holes among them to close."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..sparse import add_rows_, components, keys, sum_by
from .lattice import where
from .surface import PART, Surface

FLAT = 0.8  # the least share of a filling's area that faces its mean direction
UNSEEN = -5.0  # the seen logit of a filling


def fill_holes(surface: Surface, widest: float | None) -> Surface:
    """A filling on each flat hole narrower than `widest` voxels, or without it on every hole.

    The result holds the new vertices alone, and its faces number them after the surface's own.
    """
    start, end, third = _rim(surface)
    if not len(start):
        return Surface(surface.vertices[:0], surface.faces[:0], surface.seen[:0])
    on_rim, links = torch.stack([start, end], dim=1).unique(return_inverse=True)
    names, loops = components(links, len(on_rim))[links[:, 0]].unique(return_inverse=True)
    a, b, c = (surface.vertices[corner] for corner in (start, end, third))
    lengths = (b - a).norm(dim=1, keepdim=True).clamp(min=1e-6)

    def mean(values: Tensor) -> Tensor:
        return sum_by(loops, lengths * values, len(names)) / sum_by(loops, lengths, len(names))

    centres = mean((a + b) / 2)
    wedges = torch.linalg.cross(b - centres[loops], a - centres[loops]) / lengths
    filling, around = mean(wedges), mean(normalize(torch.linalg.cross(b - a, c - a)))
    # The length of `filling` is twice the hole's area over its outline: a disc's radius, or a slit's width.
    flat = filling.norm(dim=1) > FLAT * mean(wedges.norm(dim=1, keepdim=True))[:, 0]
    flush = (normalize(filling) * around).sum(1) > 0.6  # an outline's filling would face back
    simple = sum_by(loops, torch.bincount(links[:, 0])[links[:, 0]] - 1, len(names)) == 0
    closed = torch.ones_like(simple) if widest is None else flat & flush & simple & (filling.norm(dim=1) < widest)

    hubs = len(surface.vertices) - 1 + closed.cumsum(0)
    fans = torch.stack([end, start, hubs[loops]], dim=1)[closed[loops]]
    return Surface(centres[closed], fans, torch.full_like(centres[closed, 0], UNSEEN))


def _rim(surface: Surface) -> Tensor:
    """(3, R) the start and end of each side that no other triangle runs back along, and its triangle's third corner."""
    count = len(surface.vertices)
    # Around an inner vertex, the same neighbours follow it and precede it, so the squares of their numbers cancel.
    balance = surface.faces.new_zeros(count)
    for part in surface.faces.split(PART):
        squares = (corners := part.T.contiguous()).square()
        for k in range(3):
            add_rows_(balance, corners[k], squares[k - 2] - squares[k - 1])
    on_rim, near = balance != 0, []
    for part in surface.faces.split(PART):
        a, b, c = on_rim.index_select(0, part.flatten()).view(-1, 3).T
        near.append(part[where(a & (b | c) | b & c)])
    sides = torch.cat([torch.cat(near).roll(turn, 1) for turn in range(3)]).T
    start, end, _ = sides = sides[:, on_rim[sides[:2]].all(0)]
    return sides[:, keys.find(keys.distinct(start * count + end), end * count + start) < 0]
