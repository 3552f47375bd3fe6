"""PointNet++ (Qi et al., 2017) for a feature at every point, with the sizes that the paper's baseline has."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class SharedMLP(nn.Sequential):
    def __init__(self, *channels: int) -> None:
        super().__init__()
        for source, target in pairwise(channels):
            self.extend(nn.Sequential(nn.Linear(source, target), nn.BatchNorm1d(target), nn.ReLU(True)))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, -2)).unflatten(0, x.shape[:-1])


class Abstraction(nn.Module):
    """Features of some far-apart points, pooled over a ball around each."""

    def __init__(self, count: int, radius: float, neighbours: int, mlp: SharedMLP) -> None:
        super().__init__()
        self.count, self.radius, self.neighbours, self.mlp = count, radius, neighbours, mlp

    def forward(self, xyz: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """(B, N, 3) and (B, N, C) to the same for `count` points."""
        centres = _take(xyz, farthest_points(xyz.detach(), self.count))
        ranks = (torch.cdist(centres.detach(), xyz.detach()) <= self.radius).cumsum(2, dtype=torch.int32)
        wanted = torch.arange(1, self.neighbours + 1, dtype=torch.int32, device=xyz.device).minimum(ranks[..., -1:])
        rows = torch.searchsorted(ranks, wanted)  # the first few in each ball, the last repeated if they run out
        grouped = torch.cat([_take(xyz, rows) - centres[:, :, None], _take(features, rows)], dim=3)
        return centres, self.mlp(grouped).max(2).values


class PointNet2(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fine = Abstraction(512, 0.2, 32, SharedMLP(6, 64, 64, 128))
        self.coarse = Abstraction(128, 0.4, 64, SharedMLP(131, 128, 128, 256))
        self.whole = SharedMLP(259, 256, 512, 1024)
        self.to_coarse, self.to_fine = SharedMLP(1280, 256, 256), SharedMLP(384, 256, 128)
        self.to_points = SharedMLP(128, 128, 128, width)

    def forward(self, xyz: Tensor) -> Tensor:
        """(B, N, 3) to (B, N, width)."""
        fine_xyz, fine = self.fine(xyz, xyz)
        coarse_xyz, coarse = self.coarse(fine_xyz, fine)
        whole = self.whole(torch.cat([coarse_xyz, coarse], dim=2)).max(1, keepdim=True).values
        coarse = self.to_coarse(torch.cat([coarse, whole.expand(-1, coarse.shape[1], -1)], dim=2))
        fine = self.to_fine(torch.cat([fine, _spread(coarse, coarse_xyz, fine_xyz)], dim=2))
        return self.to_points(_spread(fine, fine_xyz, xyz))


def farthest_points(xyz: Tensor, count: int) -> Tensor:
    """(B, count) rows of (B, N, 3) points, starting with the first: each is the farthest from those before it."""
    scenes, columns = torch.arange(len(xyz), device=xyz.device), xyz.mT.contiguous()
    rows, gaps = [torch.zeros_like(scenes)], torch.full_like(xyz[..., 0], torch.inf)
    for _ in range(count - 1):
        gaps = gaps.minimum((columns - xyz[scenes, rows[-1], :, None]).square_().sum(1))
        rows.append(gaps.argmax(1))
    return torch.stack(rows, dim=1)


def _spread(features: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    """Features at the targets, from the three nearest sources by inverse square distance."""
    distances, rows = torch.cdist(targets, sources).topk(3, largest=False)
    weights = 1 / (distances.square() + 1e-8)
    return (_take(features, rows) * (weights / weights.sum(2, keepdim=True))[..., None]).sum(2)


def _take(values: Tensor, rows: Tensor) -> Tensor:
    """(B, ..., C) from (B, N, C) values and (B, ...) rows."""
    flat = rows.flatten(1) + values.shape[1] * torch.arange(len(values), device=rows.device)[:, None]
    return values.flatten(0, 1).index_select(0, flat.flatten()).view(*rows.shape, -1)
