"""Where an open surface ends."""

from dataclasses import replace

import torch
from torch import Tensor

from ..sparse import add_rows_
from .lattice import where
from .surface import Surface

SURE, BLURS = 5.0, 8  # logits beyond which more certainty does not count, and rounds of smoothing them


def trimmed(surface: Surface, level: float) -> Surface:
    """The part whose seen logit is above `level`, cut along a smooth line instead of the triangles' own edges."""
    margin = surface.seen - level
    doubtful = margin > -SURE  # goes with its surroundings if they were seen, so that cracks close
    margin = margin.maximum(_blurred(surface, margin.clamp(-SURE, SURE))).where(doubtful, margin)
    inside = margin > 0
    corners_inside = surface.corners_in(inside)
    ends = _sides(surface.faces[where((corners_inside > 0) & (corners_inside < 3))])
    kept, lost = ends[:, inside[ends[0]] & ~inside[ends[1]]]
    shares = (margin[kept] / (margin[kept] - margin[lost])).clamp(min=0.05)
    crossings = surface.vertices[kept].lerp(surface.vertices[lost], shares[:, None])
    vertices = surface.vertices.scatter_reduce(0, lost[:, None].expand(-1, 3), crossings, "mean", include_self=False)
    return replace(surface, vertices=vertices).select(corners_inside > 0)


def _sides(faces: Tensor) -> Tensor:
    """(2, 3F) the start and end of each triangle's sides."""
    return torch.stack([faces.flatten(), faces.roll(-1, 1).flatten()])


def _blurred(surface: Surface, values: Tensor) -> Tensor:
    """(V,) values, averaged with their neighbours' wherever a triangle has one below SURE."""
    start, end = _sides(surface.faces[where(surface.corners_in(values < SURE) > 0)])
    counts = 1 + torch.bincount(start, minlength=len(values))
    for _ in range(BLURS):
        values = add_rows_(values.clone(), start, values.index_select(0, end)) / counts
    return values
