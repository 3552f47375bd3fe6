"""What a model learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor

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
        return Batch(*(getattr(self, field.name).to(device) for field in fields(self)))
