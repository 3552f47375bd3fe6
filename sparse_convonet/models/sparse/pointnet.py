"""Points to voxel features."""

import torch
from torch import Tensor, nn

from ...sparse import SLOPE, Engine, Points, SparseTensor, average, dot, take_rows, voxelize

GOLDEN = 40_503  # 2**16 over the golden ratio: its multiples spread evenly


class PointNet(nn.Module):
    """A shallow PointNet with local pooling. A point knows only its place in its own voxel."""

    def __init__(self, vectors: int, channels: int, cell: int = 1, most: int = 20) -> None:
        """It reads about `most` of the points in a voxel, and counts the rest."""
        super().__init__()
        self.cell, self.most, inputs = cell, most, 3 + 4 * vectors
        self.embed = nn.Linear(inputs, channels)
        self.pooled = nn.Linear(inputs + 1, channels, bias=False)
        self.out = nn.Linear(inputs + 1 + channels, channels)
        for layer in (self.embed, self.pooled, self.out):
            nn.init.normal_(layer.weight, std=layer.in_features**-0.5)

    def forward(self, points: Points, engine: Engine, *vectors: Tensor) -> tuple[SparseTensor, Tensor]:
        """Features of the voxels that hold points, and each point's (N,) row. Points may carry (N, 3) vectors."""
        voxels, all_rows = voxelize(points, engine, (self.cell,) * 3)
        counts = torch.bincount(all_rows)
        lots = torch.arange(len(points), device=all_rows.device) * GOLDEN & 0xFFFF
        kept = (lots * counts.index_select(0, all_rows) < self.most << 16).nonzero()[:, 0]
        rows, xyz, *vectors = (column.index_select(0, kept) for column in (all_rows, points.xyz, *vectors))  # type: ignore[assignment]

        scaled = xyz / self.cell
        offsets = 4 * (scaled - scaled.floor()) - 2
        heights = [dot(vector, offsets)[:, None] for vector in vectors]
        inputs = torch.cat([offsets, *(2 * vector for vector in vectors), *heights], dim=1)
        scarcity = counts[:, None] ** -0.5  # levels off, so that no density is too high
        summary = torch.cat([average(inputs, rows, len(voxels)), 4 * scarcity - 2], dim=1)
        hidden = take_rows(self.pooled(summary) + self.embed.bias, rows).addmm_(inputs, self.embed.weight.T)
        hidden = nn.functional.leaky_relu_(hidden, SLOPE)
        features = self.out(torch.cat([summary, average(hidden, rows, len(voxels))], dim=1))
        return SparseTensor(voxels, features), all_rows
