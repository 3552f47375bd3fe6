"""Points to voxel features."""

import torch
from torch import Tensor, nn

from ...sparse import Engine, Points, SparseTensor, average, voxelize


class PointNet(nn.Module):
    """A shallow PointNet with local pooling. A point knows only its place in its own voxel."""

    def __init__(self, vectors: int, channels: int, cell: int = 1) -> None:
        super().__init__()
        self.cell, inputs = cell, 3 + 4 * vectors
        self.embed = nn.Linear(inputs, channels)
        self.pooled = nn.Linear(inputs + 1, channels, bias=False)
        self.out = nn.Linear(inputs + 1 + channels, channels)
        for layer in (self.embed, self.pooled, self.out):
            nn.init.normal_(layer.weight, std=layer.in_features**-0.5)

    def forward(self, points: Points, engine: Engine, *vectors: Tensor) -> tuple[SparseTensor, Tensor]:
        """Features of the voxels that hold points, and each point's (N,) row. Points may carry (N, 3) vectors."""
        voxels, rows = voxelize(points, engine, (self.cell,) * 3)
        offsets = 4 * (points.xyz / self.cell % 1) - 2
        heights = [(vector * offsets).sum(1, keepdim=True) for vector in vectors]
        inputs = torch.cat([offsets, *(2 * vector for vector in vectors), *heights], dim=1)
        scarcity = torch.bincount(rows)[:, None] ** -0.5  # levels off, so that no density is too high
        summary = torch.cat([average(inputs, rows, len(voxels)), 4 * scarcity - 2], dim=1)
        hidden = nn.functional.leaky_relu_(self.embed(inputs).add_(self.pooled(summary).index_select(0, rows)), 0.1)
        return SparseTensor(voxels, self.out(torch.cat([summary, average(hidden, rows, len(voxels))], dim=1))), rows
