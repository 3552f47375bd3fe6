"""Points to voxel features."""

import torch
from torch import Tensor, nn

from ...sparse import SLOPE, Engine, Points, SparseTensor, average, dot, voxelize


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
        scaled = points.xyz / self.cell
        offsets = 4 * (scaled - scaled.floor()) - 2
        heights = [dot(vector, offsets)[:, None] for vector in vectors]
        inputs = torch.cat([offsets, *(2 * vector for vector in vectors), *heights], dim=1)
        scarcity = torch.bincount(rows)[:, None] ** -0.5  # levels off, so that no density is too high
        summary = torch.cat([average(inputs, rows, len(voxels)), 4 * scarcity - 2], dim=1)
        hidden = (self.pooled(summary) + self.embed.bias).index_select(0, rows).addmm_(inputs, self.embed.weight.T)
        hidden = nn.functional.leaky_relu_(hidden, SLOPE)
        return SparseTensor(voxels, self.out(torch.cat([summary, average(hidden, rows, len(voxels))], dim=1))), rows
