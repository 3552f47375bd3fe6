"""Coarse to fine: one network runs at ever smaller voxels, each time only where it expects to gain by that."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...sparse import Octree, Points, SparseTensor, Voxels, add_rows_, keys, tracked
from ...sparse.octree import BLOCK, corners_of
from ..preparation import PreparedScan
from .planes import RESOLUTION
from .refinement import NEEDED, Blocks, Part, first_level
from .volume import Features

if TYPE_CHECKING:
    from .network import SparseConvONet

UNFORESEEN = 0.05  # the gain where a pass found no surface among points, and so made no forecast
FADE = 0.35, 0.75  # a pass takes over as its domain's indicator climbs between these


@dataclass(frozen=True)
class Pass:
    level: int  # its voxels are 2**level of the finest
    features: Features
    domain: SparseTensor | None  # ones on the corners of the blocks that it refines; None for the first pass

    def share(self, xyz: Tensor) -> Tensor:
        """(M,) how much of the field at (M, 3) places is this pass's, if no finer one claims it."""
        if self.domain is None:
            return torch.ones_like(xyz[:, 0])
        inside = self.domain.voxels.engine.interpolate([self.domain], Points.of(xyz + (BLOCK // 2 << self.level)))[:, 0]
        return ((inside - FADE[0]) / (FADE[1] - FADE[0])).clamp(0, 1)


@dataclass(frozen=True)
class Cascade:
    model: SparseConvONet
    passes: list[Pass]  # finest first
    middle: int  # where the network has the scan's origin along each axis: amid one cube of the first pass's planes
    asking: list[Tensor]  # the weights that asked for gradients

    @classmethod
    def run(cls, model: SparseConvONet, scan: PreparedScan, guesses: Tensor, part: Part | None = None) -> Self:
        """For a scan on the model's device, and its (N, 3) guessed normals."""
        xyz, vectors, config = scan.points, [scan.directions, guesses], model.config
        top = part.top if part else first_level(xyz, scan.typical, config.most_passes)
        middle = (RESOLUTION // 2 * config.plane_pixel << top) * (top > 0)
        features, chosen = model(Points.of((xyz + middle) / 2**top), *vectors), None
        passes = [Pass(top, _for_queries(features), None)]
        for level in reversed(range(top)):
            blocks = Blocks.of(xyz, level)
            allowed, share = torch.ones_like(blocks.keys, dtype=torch.bool), 1.0
            if part:
                allowed, share = part.holds(blocks.keys, level, NEEDED), part.share_of(blocks.keys, level)
            if chosen is not None:
                allowed &= keys.find(chosen, keys.halved(blocks.keys)) >= 0
            gains = _gains(model, features, blocks.keys + (middle // BLOCK >> level) * keys.DIAGONAL)
            wanted = blocks.worthwhile(allowed, gains, config.least_gain, 2 ** (level + 1) / scan.typical, share)
            if not len(chosen := blocks.keys[wanted]):
                break
            read = (blocks.around(wanted.long()) > 0).index_select(0, blocks.rows).nonzero()[:, 0]
            xyz, *vectors = (column.index_select(0, read) for column in (xyz, *vectors))
            features = model(Points.of((xyz + middle) / 2**level), *vectors, features)
            corners = Voxels(corners_of(chosen), (BLOCK << level,) * 3, model.engine)
            domain = SparseTensor(corners, xyz.new_ones(len(corners), 1))
            passes.insert(0, Pass(level, _for_queries(features), domain))
        return cls(model, passes, middle, list(filter(tracked, model.parameters())))

    @property
    def octree(self) -> Octree:
        top, none = self.passes[-1].level, torch.empty(0, dtype=torch.int64, device=self.model.device)
        refined = {each.level: each.domain.voxels.keys for each in self.passes if each.domain}
        return Octree(dict.fromkeys(range(top), none) | refined, top)

    def logits(self, xyz: Tensor) -> Tensor:
        """(M, 5) at (M, 3) places. Each pass fades into the coarser one at the edge of its domain."""
        out, rows = xyz.new_zeros(len(xyz), 5), torch.arange(len(xyz), device=xyz.device)
        left = torch.ones_like(xyz[:, 0])
        for each in self.passes:
            share = each.share(xyz)
            if len(own := (share > 0).nonzero()[:, 0]):
                queries = Points.of(xyz.index_select(0, own) / 2**each.level + (self.middle >> each.level))
                logits = self.model.decode(each.features, queries)
                add_rows_(out, rows.index_select(0, own), logits * (left * share).index_select(0, own)[:, None])
                if not len(rest := (share < 1).nonzero()[:, 0]):
                    break
                xyz, rows, left = (column.index_select(0, rest) for column in (xyz, rows, left * (1 - share)))
        # Weights that only make choices, such as which voxels to keep, have a gradient too: zero.
        return out + sum(weight.flatten()[:0].sum() for weight in self.asking) if tracked(*self.asking) else out


@torch.no_grad()
def _gains(model: SparseConvONet, features: Features, blocks: Tensor) -> Tensor:
    """(B,) by how many of its voxels a pass expects a finer one to be nearer the truth in those blocks."""
    assert model.volume
    forecast = model.volume.log_errors(features)
    own, finer = forecast.features.exp().T
    return pad(own - model.config.trust * finer, (0, 1), value=UNFORESEEN)[forecast.voxels.find(blocks)]


def _for_queries(features: Features) -> Features:
    """Without what only the next pass reads, so that its memory is freed."""
    return replace(features, levels=[], growth=[])
