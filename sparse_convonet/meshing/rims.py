"""The open edges of a sheet: where they run, and which holes among them to close."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..sparse import components, keys, sum_by
from .surface import Surface

SURE, BLURS = 3.0, 6  # logits beyond which more certainty does not count, and rounds of smoothing them
FLAT = 0.93  # the least share of a lid's area that faces its mean direction
ROUND = 0.07  # the most that the radius of a round hole varies. A square's does by 0.11


def trimmed(surface: Surface, level: float) -> Surface:
    """The part whose seen logit is above `level`, cut along a smooth line instead of the triangles' own edges."""
    margin = surface.seen - level
    doubtful = margin > -SURE  # goes with its surroundings if they were seen, so that cracks close
    margin = margin.maximum(_blurred(surface, margin.clamp(-SURE, SURE))).where(doubtful, margin)
    inside = margin > 0
    corners_inside = inside[surface.faces].sum(1)
    ends = _sides(surface.faces[(corners_inside > 0) & (corners_inside < 3)])
    kept, lost = ends[:, inside[ends[0]] & ~inside[ends[1]]]
    shares = (margin[kept] / (margin[kept] - margin[lost])).clamp(min=0.05)
    crossings = surface.vertices[kept].lerp(surface.vertices[lost], shares[:, None])
    vertices = surface.vertices.scatter_reduce(0, lost[:, None].expand(-1, 3), crossings, "mean", include_self=False)
    return replace(surface, vertices=vertices).select(corners_inside > 0)


def with_holes_closed(surface: Surface, widest: float) -> Surface:
    """A lid on each flat hole up to a radius of `widest` voxels, and on any round one, such as a tripod leaves."""
    start, end = _rim(surface)
    names, loops = components(torch.stack([start, end]), len(surface.vertices))[start].unique(return_inverse=True)
    a, b = surface.vertices[start], surface.vertices[end]
    lengths = (b - a).norm(dim=1, keepdim=True).clamp(min=1e-6)

    def mean(values: Tensor) -> Tensor:
        return sum_by(loops, lengths * values, len(names)) / sum_by(loops, lengths, len(names))

    centres = mean((a + b) / 2)
    radii = (a - centres[loops]).norm(dim=1, keepdim=True)
    radius, variation = mean(radii)[:, 0], (mean(radii**2) / mean(radii) ** 2 - 1)[:, 0]
    wedges = torch.linalg.cross(b - centres[loops], a - centres[loops]) / lengths
    lid = mean(wedges)
    flat = lid.norm(dim=1) > FLAT * mean(wedges.norm(dim=1, keepdim=True))[:, 0]
    flush = (normalize(lid) * mean(surface.vertex_normals()[start])).sum(1) > 0.6  # an outline's lid would face back
    simple = sum_by(loops, torch.bincount(start)[start] - 1, len(names)) == 0
    closed = flat & flush & simple & ((radius < widest) | (variation < ROUND**2))

    hubs = len(surface.vertices) - 1 + closed.cumsum(0)
    fans = torch.stack([end, start, hubs[loops]], dim=1)[closed[loops]]
    vertices, unsure = torch.cat([surface.vertices, centres[closed]]), torch.zeros_like(radius[closed])
    return Surface(vertices, torch.cat([surface.faces, fans]), torch.cat([surface.seen, unsure]))


def _sides(faces: Tensor) -> Tensor:
    """(2, 3F) the start and end of each triangle's sides."""
    return torch.stack([faces.flatten(), faces.roll(-1, 1).flatten()])


def _blurred(surface: Surface, values: Tensor) -> Tensor:
    """(V,) values, averaged with their neighbours' wherever a triangle has one below SURE."""
    start, end = _sides(surface.faces[(values < SURE)[surface.faces].any(1)])
    counts = 1 + torch.bincount(start, minlength=len(values))
    for _ in range(BLURS):
        values = values.index_add(0, start, values[end]) / counts
    return values


def _rim(surface: Surface) -> Tensor:
    """(2, R) the sides that no other triangle runs back along."""
    sides, count = _sides(surface.faces), len(surface.vertices)
    # Around an inner vertex, the same neighbours follow it and precede it, so the squares of their numbers cancel.
    on_rim = sum_by(sides[0], sides[1] ** 2, count) != sum_by(sides[1], sides[0] ** 2, count)
    start, end = sides = sides[:, on_rim[sides].all(0)]
    return sides[:, keys.find(keys.distinct(start * count + end), end * count + start) < 0]
