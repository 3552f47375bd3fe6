"""What a model learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..sparse import Points


@dataclass(frozen=True)
class Batch:
    """Scans in voxel units. The compass sees a whole scan; the rest of the model, only the part in focus."""

    points: Points  # (N,)
    directions: Tensor  # (N, 3) unit vectors into the air that the scan comes with, else zeros
    normals: Tensor  # (N, 3) the true normals
    focus: Tensor  # (N,) bool
    surface: Points  # (S,) noise-free samples of the visible surface in focus
    queries: Points  # (M,)
    labels: Tensor  # (M, 2) from 0 to 1: occupied, and on a surface that the scanner saw

    @staticmethod
    def join(scenes: Sequence["Batch"]) -> "Batch":
        """One batch from batches of one scene each."""
        columns = ([getattr(scene, field.name) for scene in scenes] for field in fields(Batch))
        joined: list = [Points.of(*(p.xyz for p in c)) if isinstance(c[0], Points) else torch.cat(c) for c in columns]
        return Batch(*joined)

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(getattr(self, field.name).to(device, non_blocking=True) for field in fields(self)))


@dataclass(frozen=True)
class DenseBatch:
    """Scenes of equal size, in the model's frame."""

    inputs: Tensor  # (B, N, 3) points or (B, R, R, R) voxels
    queries: Tensor  # (B, M, 3)
    labels: Tensor  # (B, M) occupied
    centres: Tensor  # (B, 3) of the crops that hold the queries, for a model that trains on crops

    @staticmethod
    def join(scenes: Sequence["DenseBatch"]) -> "DenseBatch":
        return DenseBatch(*map(torch.cat, zip(*(vars(scene).values() for scene in scenes), strict=True)))

    def to(self, device: torch.device) -> "DenseBatch":
        return DenseBatch(*(column.to(device, non_blocking=True) for column in vars(self).values()))

    def losses(self, logits: Tensor) -> dict[str, Tensor]:
        return {"occupancy": binary_cross_entropy_with_logits(logits.float(), self.labels)}
