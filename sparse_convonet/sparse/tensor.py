"""Features on a set of voxels."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .groups import add_rows_, sum_by
from .voxels import Voxels


@dataclass(frozen=True)
class SparseTensor:
    voxels: Voxels
    features: Tensor  # (len(voxels), C)

    def with_features(self, features: Tensor) -> "SparseTensor":
        return SparseTensor(self.voxels, features)

    def on(self, voxels: Voxels) -> "SparseTensor":
        """The same volume on other voxels of the same size: missing ones are pruned, new ones are zero."""
        if voxels is self.voxels:
            return self
        return SparseTensor(voxels, self.features.new_zeros(len(voxels), self.features.shape[1])).add_(self)

    def add_(self, other: "SparseTensor") -> "SparseTensor":
        """Add in place the features of those voxels of another volume that this one has."""
        add_rows_(self.features, self.voxels.find(other.voxels.keys), other.features)
        return self


def average(features: Tensor, rows: Tensor, size: int) -> Tensor:
    """(size, C) means of the (N, C) features that share a row; zero where there are none."""
    features = features.to(torch.promote_types(features.dtype, torch.float32))  # a long sum in bfloat16 stalls
    counts = sum_by(rows, features.new_ones(len(rows)), size).clamp_(min=1)
    return sum_by(rows, features, size).div_(counts[:, None])
