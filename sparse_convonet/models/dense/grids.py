"""Planes and volumes of features over a cube of space."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from ...sparse import average


@dataclass(frozen=True)
class Layout:
    """Where a plane or volume lies. As in the reference, points fall into cells, yet queries read corner to corner."""

    axes: list[int]  # two for a plane, three for a volume
    resolution: int
    centre: Tensor  # (B or 1, 3)
    side: float | Tensor  # or (3,)
    slack: float = 0  # a place beyond the far side counts as this share of the side within it

    def shares(self, xyz: Tensor, scenes: Tensor) -> Tensor:
        """(..., len(axes)) from 0 to 1, for (..., 3) places and the indices of their scenes."""
        centres = self.centre[scenes] if len(self.centre) > 1 else self.centre[0]
        shares = ((xyz - centres) / self.side + 0.5)[..., self.axes]
        return shares.where(shares < 1, 1 - self.slack).clamp(min=0)

    def cells(self, xyz: Tensor, scenes: Tensor) -> Tensor:
        """The (N,) flat index of each point's cell, in which the first axis runs fastest."""
        index = scenes
        for column in (self.shares(xyz, scenes) * self.resolution).long().clamp_(max=self.resolution - 1).T.flip(0):
            index = index * self.resolution + column
        return index

    def scatter(self, features: Tensor, cells: Tensor, count: int) -> Tensor:
        """(count, C, R, R[, R]) means of (N, C) features, with channels last in memory."""
        shape = count, *[self.resolution] * len(self.axes)
        filled, rows = cells.unique(return_inverse=True)
        means = average(features, rows, len(filled))
        values = means.new_zeros(torch.Size(shape).numel(), features.shape[1])
        return values.index_copy_(0, filled, means).view(*shape, -1).movedim(-1, 1)


@dataclass(frozen=True)
class FeatureGrid:
    layout: Layout
    values: Tensor  # (B, C, ...), with the layout's axes in reverse

    def read(self, queries: Tensor, sampling: str) -> Tensor:
        """(B, M, C) at (B, M, 3)."""
        places = 2 * self.layout.shares(queries, torch.arange(len(queries), device=queries.device)[:, None]) - 1
        places = places.view(len(queries), *[1] * (places.shape[2] - 1), *places.shape[1:])
        mode = "bilinear" if sampling == "linear" else "nearest"
        return grid_sample(self.values.float(), places, mode, "border", align_corners=True).flatten(2).mT

    def cut(self, low: Tensor, high: Tensor) -> "FeatureGrid":
        """A copy of just the part that queries between two (3,) corners read, for one scene."""
        layout, steps = self.layout, self.layout.resolution - 1
        spacing, start = layout.side / steps, layout.centre[0] - layout.side / 2
        first = ((low - start) / spacing).floor().clamp(0, steps - 1)
        last = ((high - start) / spacing).ceil().clamp(max=steps).maximum(first + 1)
        part = [slice(int(first[axis]), int(last[axis]) + 1) for axis in reversed(layout.axes)]
        centre, side = start + spacing * (first + last) / 2, spacing * (last - first)
        return FeatureGrid(replace(layout, centre=centre[None], side=side), self.values[:, :, *part].clone())
