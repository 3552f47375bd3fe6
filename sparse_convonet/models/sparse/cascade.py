"""Coarse to fine: one network runs at ever smaller voxels, each time only where it expects to gain by that."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...sparse import Octree, Points, SparseTensor, Voxels, add_rows_, keys, sum_by
from ...sparse.octree import BLOCK, corners_of
from ..preparation import PreparedScan
from .config import SparseConfig
from .planes import RESOLUTION
from .volume import Features

if TYPE_CHECKING:
    from .network import SparseConvONet

FIRST_BLOCKS, COARSEST = 250, 32  # the first pass has at most so many blocks, or voxels of so many typical ones
GAIN, POWER, LEAST_GAIN = 0.04, 2, 0.01
FEWEST, PLENTY = (
    10,
    100,
)  # points in and around a block: too few to refine, and enough to hide detail from coarse voxels
FADE = 0.35, 0.75  # a pass takes over as its domain's indicator climbs between these


@dataclass(frozen=True)
class Part:
    """The share of a larger scan that a cascade is for. Its other points are context."""

    box: Tensor  # (2, 3) in the finest voxels
    top: int  # the first level, which is the same for all parts

    def needs(self, blocks: Tensor, level: int) -> Tensor:
        """(B,) whether blocks of a level lie in the box or within a block of it."""
        places, (low, high) = keys.unpack(blocks)[0], self.box.to(blocks.device) / (BLOCK << level)
        return ((places + 2 > low) & (places - 1 <= high)).all(1)


@dataclass(frozen=True)
class Pass:
    level: int  # its voxels are 2**level of the finest
    features: Features
    domain: SparseTensor | None  # ones on the corners of the blocks that it refines; None for the first pass

    def share(self, xyz: Tensor) -> Tensor:
        """(M,) how much of the field at (M, 3) places in its own voxels is this pass's, if no finer one claims it."""
        if self.domain is None:
            return torch.ones_like(xyz[:, 0])
        inside = self.domain.voxels.engine.interpolate([self.domain], Points.of(xyz + BLOCK / 2))[:, 0]
        return ((inside - FADE[0]) / (FADE[1] - FADE[0])).clamp(0, 1)


@dataclass(frozen=True)
class Cascade:
    model: SparseConvONet
    passes: list[Pass]  # finest first
    middle: int  # where the network has the scan's origin along each axis: amid one cube of the first pass's planes

    @classmethod
    def run(cls, model: SparseConvONet, scan: PreparedScan, guesses: Tensor, part: Part | None = None) -> Self:
        """For a scan on the model's device, and the compass's (N, 3) guesses."""
        finest, rows = keys.grouped(keys.pack((scan.points / BLOCK).floor().long()))
        top = part.top if part else first_level(model.config, finest, scan.typical)
        pyramid = [_Blocks(finest, rows)]
        for _ in range(top):
            pyramid.append(pyramid[-1].coarser())

        middle = (RESOLUTION // 2 * model.config.plane_pixel << top) * (top > 0)
        passes = [Pass(top, model(Points.of((scan.points + middle) / 2**top), scan.directions, guesses), None)]
        chosen = pyramid[top].keys
        for level in reversed(range(top)):
            blocks, coarser = pyramid[level], passes[0].features
            wanted = keys.find(chosen, keys.halved(blocks.keys)) >= 0
            wanted &= _worthwhile(model, coarser, blocks, middle // BLOCK >> level, 2 ** (level + 1) / scan.typical)
            if part:
                wanted &= part.needs(blocks.keys, level)
            if not len(chosen := blocks.keys[wanted]):
                break
            read = (blocks.around(wanted.long()) > 0)[blocks.rows].nonzero()[:, 0]
            xyz, *vectors = (column.index_select(0, read) for column in (scan.points, scan.directions, guesses))
            corners = Voxels(corners_of(chosen), (BLOCK,) * 3, model.engine)
            domain = SparseTensor(corners, xyz.new_ones(len(corners), 1))
            passes.insert(0, Pass(level, model(Points.of((xyz + middle) / 2**level), *vectors, coarser), domain))
        return cls(model, passes, middle)

    @property
    def octree(self) -> Octree:
        top, none = self.passes[-1].level, torch.empty(0, dtype=torch.int64, device=self.model.device)
        return Octree(
            dict.fromkeys(range(top), none) | {p.level: p.domain.voxels.keys for p in self.passes if p.domain}, top
        )

    def logits(self, xyz: Tensor) -> Tensor:
        """(M, 5) at (M, 3) places. Each pass fades into the coarser one at the edge of its domain."""
        with torch.set_grad_enabled(xyz.requires_grad):
            out, rows = xyz.new_zeros(len(xyz), 5), torch.arange(len(xyz), device=xyz.device)
            left = torch.ones_like(xyz[:, 0])
            for each in self.passes:
                local = xyz.index_select(0, rows) / 2**each.level
                share = each.share(local)
                own, rest = (share > 0).nonzero()[:, 0], (share < 1).nonzero()[:, 0]
                logits = self.model.decode(
                    each.features, Points.of(local.index_select(0, own) + (self.middle >> each.level))
                )
                add_rows_(out, rows[own], logits * (left * share)[own, None])
                rows, left = rows[rest], (left * (1 - share))[rest]
                if not len(rows):
                    break
            return out


def first_level(config: SparseConfig, blocks: Tensor, typical: float) -> int:
    """At which the first pass runs, for a scan whose points lie in these blocks of the finest voxels."""
    level = 0
    while level + 1 < config.most_passes and 2 ** (level + 1) <= COARSEST * typical:
        if len(blocks) <= FIRST_BLOCKS and 2**level >= 4 * typical:
            break
        level, blocks = level + 1, keys.distinct(keys.halved(blocks))
    return level


@dataclass(frozen=True)
class _Blocks:
    """The blocks of one level that hold points."""

    keys: Tensor  # (B,)
    rows: Tensor  # (N,) each point's

    def coarser(self) -> _Blocks:
        parents, rows = keys.grouped(keys.halved(self.keys))
        return _Blocks(parents, rows.index_select(0, self.rows))

    @cached_property
    def pairs(self) -> Tensor:
        return keys.adjacent(self.keys)

    def around(self, values: Tensor) -> Tensor:
        """(B, ...) sums over each block and those that touch it."""
        return sum_by(self.pairs[0], values.index_select(0, self.pairs[1]), len(self.keys))


def _worthwhile(model: SparseConvONet, coarser: Features, blocks: _Blocks, shift: int, voxel: float) -> Tensor:
    """(B,) whether to refine blocks after a pass whose `voxel` is so many typical ones, and that saw them `shift` away.

    A block is read with those around it, so it is judged with them.
    """
    assert model.volume
    forecast = model.volume.log_errors(coarser)
    own, finer = pad(forecast.features.exp(), (0, 0, 0, 1))[
        forecast.voxels.find(blocks.keys + shift * sum(keys.STEPS))
    ].T
    counts = torch.bincount(blocks.rows).float()
    weights = counts.sqrt()
    gains, total, points = blocks.around(torch.stack([weights * (own - finer), weights, counts], dim=1)).T
    gains = gains > total * max(GAIN / voxel**POWER, LEAST_GAIN)
    return (points >= FEWEST) & (gains | (points >= PLENTY) & (voxel > 3))
