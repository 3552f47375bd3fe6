"""The engine in plain PyTorch: it runs on any device, and it defines what the fast kernels must compute."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .grid import Points
from .keys import AROUND, CORNERS, VOID, pack, spread
from .maps import kernel_map
from .tensor import SparseTensor, take
from .voxels import Voxels


def neighbours(voxels: Voxels) -> Tensor:
    """(27, N) rows of each voxel's neighbours, or -1."""
    return voxels.find(spread(voxels.keys, AROUND)).int()


def convolve(x: SparseTensor, weight: Tensor, bias: Tensor, target: Voxels) -> Tensor:
    out = bias.repeat(len(target), 1)
    for rows, matrix in zip(kernel_map(x.voxels, target, neighbours), weight, strict=True):
        present = torch.nonzero(rows >= 0)[:, 0]
        out.index_add_(0, present, x.features[rows[present]] @ matrix)
    return out


def interpolate(volumes: Sequence[SparseTensor], points: Points) -> Tensor:
    out = points.xyz.new_zeros(())
    for volume in volumes:
        position = (points.xyz / points.xyz.new_tensor(volume.voxels.cell) - 0.5).clamp(-VOID, VOID)
        low = position.floor()
        for corner in CORNERS.to(low.device):
            weight = torch.where(corner == 1, position - low, 1 - (position - low)).prod(1, keepdim=True)
            out = out + weight * take(volume.features, volume.voxels.find(pack(low.long() + corner, points.batch)))
    return out
