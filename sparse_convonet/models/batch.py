"""What a model learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..sparse import Points

PROBE = 0.25  # voxels to either side of the true surface, between which the field's own surface is located
STEP = 3  # voxels, by which another pose may move a scene


class _Columns:
    """A dataclass of tensors, points and tuples of its like, for one scene or a batch of them."""

    @classmethod
    def join(cls, scenes: Sequence[Self]) -> Self:
        """One batch from batches of one scene each."""
        return cls(*map(_joined, zip(*(vars(scene).values() for scene in scenes), strict=True)))

    def to(self, device: torch.device, non_blocking: bool = True) -> Self:
        def moved(column: Any) -> Any:
            return (
                tuple(map(moved, column)) if isinstance(column, tuple) else column.to(device, non_blocking=non_blocking)
            )

        return type(self)(*map(moved, vars(self).values()))


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], tuple):
        return tuple(map(type(parts[0][0]).join, zip(*parts, strict=True)))
    return Points.of(*(part.xyz for part in parts)) if isinstance(parts[0], Points) else torch.cat(list(parts))


@dataclass(frozen=True)
class Crop(_Columns):
    """What one pass of the sparse model reads and should answer, in its own voxels."""

    points: Points  # (N,)
    directions: Tensor  # (N, 3) unit vectors into the air that the scan comes with, else zeros
    surface: Points  # (S,) noise-free samples of the visible surface
    queries: Points  # (M,)
    facing: Tensor  # (M, 3) unit vectors, or zeros where the label holds for any
    labels: Tensor  # (M, 2) from 0 to 1: occupied, and on a surface that faces that way and that the scanner saw
    probes: Points  # (P,) some of the surface, at which the field's error is measured
    probe_normals: Tensor  # (P, 3)
    exact: Tensor  # (P,) 1, or 0 on parts so thin that the labels thicken them


@dataclass(frozen=True)
class Batch(_Columns):
    """Whole scans for orienting normals, and crops of them from coarse to fine, each with voxels half as large."""

    points: Points  # (N,) around the origin, in units of the scan's typical voxel
    normals: Tensor  # (N, 3) the true normals
    zoom: Tensor  # (B,) the first crop's voxel in those units
    shift: Tensor  # (B, 3) where the crops' origin lies in them
    crops: tuple[Crop, ...]

    def posed(self, rng: np.random.Generator) -> Self:
        """Turned or mirrored about the vertical, and with each scene's voxels laid differently."""
        order, signs = [*rng.permutation(2), 2], self.zoom.new_tensor([*rng.choice([-1, 1], 2), 1])
        crop_steps, scan_steps = self.zoom.new_tensor(rng.uniform(-STEP, STEP, (2, len(self.zoom), 3)))

        def turned(vectors: Tensor) -> Tensor:
            return torch.stack([vectors[:, axis] for axis in order], dim=1) * signs

        def moved(points: Points, steps: Tensor) -> Points:
            return Points(turned(points.xyz) + steps[points.batch], points.batch)

        crops = []
        for depth, crop in enumerate(self.crops):
            places = {name: moved(p, crop_steps * 2**depth) for name, p in vars(crop).items() if isinstance(p, Points)}
            vectors = {name: turned(getattr(crop, name)) for name in ("directions", "facing", "probe_normals")}
            crops.append(replace(crop, **places, **vectors))  # type: ignore[arg-type]
        shift = turned(self.shift) + scan_steps - crop_steps * self.zoom[:, None]
        return type(self)(moved(self.points, scan_steps), turned(self.normals), self.zoom, shift, tuple(crops))


@dataclass(frozen=True)
class DenseBatch(_Columns):
    """Scenes of equal size, in the model's frame."""

    inputs: Tensor  # (B, N, 3) points or (B, R, R, R) voxels
    queries: Tensor  # (B, M, 3)
    labels: Tensor  # (B, M) occupied
    centres: Tensor  # (B, 3) of the crops that hold the queries, for a model that trains on crops

    def losses(self, logits: Tensor) -> dict[str, Tensor]:
        return {"occupancy": binary_cross_entropy_with_logits(logits.float(), self.labels)}
