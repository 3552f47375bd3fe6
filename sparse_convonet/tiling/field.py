"""The field of a scan that is too large to encode whole. It holds no features: each use encodes tile after tile."""

import ctypes
import logging
import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import torch
from torch import Tensor

from ..meshing import Finish, Surface, fitted, sound_shells
from ..models import Field, PreparedScan, SparseConvONet
from ..models.sparse.refinement import Part, first_level
from ..sparse import device_budget, keys, side_by_side
from . import costs
from .boxes import Tile, outline, tiles
from .costs import Plan, Workload
from .seams import Seams, Weld

MARGIN = 16  # voxels of its surroundings that a tile sees
ORIENTING_MARGIN = 96  # the side of a wall takes a room to tell
CONTEXT = 12  # voxels of the first pass, to which a tile sees the scan's outline
UNSEEN = 100  # logits
log = logging.getLogger(__name__)


def encode_within(memory: int | None, model: SparseConvONet, scan: PreparedScan, extra: float, solid: bool) -> Field:
    """Whole if that fits in so many bytes, beside the `extra` ones and the mesh, or else in tiles."""
    workload = Workload.of(scan.points.numpy(), voxel_size=scan.typical, extra=extra)
    threads = torch.get_num_threads() if model.device.type == "cpu" else 1
    plan = workload.plan(memory, threads, solid, device_budget(model.device))
    return model.encode_prepared(scan) if plan.tile_bytes is None else TiledField.of(model, scan, workload, plan)


@dataclass(frozen=True, kw_only=True)
class TiledField(Field):
    cut: Callable[[], "Tiling"]  # a tiling is large, so meshing makes its own and frees it. Queries share another

    @classmethod
    def of(cls, model: SparseConvONet, scan: PreparedScan, workload: Workload, plan: Plan) -> Self:
        cut = partial(Tiling.of, model, scan, workload, plan)
        shared = cache(cut)
        return cls(scan.grid, scan.points, lambda xyz: shared().logits(xyz), chunk=1 << 62, cut=cut, **scan.facts)

    def surface(self, finish: Finish) -> Surface:
        weld = self.cut().weld(finish)
        _return_freed_memory()
        weld.extend(fitted(weld.surface, finish.fillings(weld.surface, self.typical), finish.watertight))
        if finish.watertight:
            weld.keep(sound_shells(weld.surface, self.typical))
        _return_freed_memory()
        return weld.surface


@dataclass(frozen=True)
class Tiling:
    model: SparseConvONet
    scan: PreparedScan
    guesses: Tensor  # (N, 3) normals, oriented over the whole scan
    tiles: list[Tile]
    workers: int
    outline: Tensor  # rows of a few points from everywhere, by which coarse passes see beyond a tile's margin
    top: int  # the level of every tile's first pass

    @classmethod
    def of(cls, model: SparseConvONet, scan: PreparedScan, workload: Workload, plan: Plan) -> Self:
        assert plan.tile_bytes is not None
        guesses = _orient_normals(model, scan, workload, plan.tile_bytes * plan.workers)
        parts = tiles(
            scan.points, workload, costs.PASS_PER_POINT, costs.PASS_PER_BLOCK, plan.tile_bytes, MARGIN, scan.typical
        )
        few = outline(scan.points, costs.BLOCK * scan.typical)
        top = first_level(scan.points.index_select(0, few), scan.typical, model.config.most_passes)
        _return_freed_memory()
        return cls(model, scan, guesses, parts, plan.workers, few, top)

    @torch.no_grad()
    def field(self, tile: Tile) -> Field:
        far = self.scan.points.index_select(0, self.outline)
        context = tile.owns(far, CONTEXT << self.top) & ~tile.owns(far, MARGIN * self.scan.typical)
        rows = torch.cat([tile.rows, self.outline[context]])
        guesses = self.guesses.index_select(0, rows).float()
        share = tile.owns(far).float().mean().item()
        field = self.model.encode_prepared(self.scan[rows], guesses, Part(tile.box, self.top, share))
        return _near(field, tile) if self.top else field

    def logits(self, xyz: Tensor) -> Tensor:
        """(M, 5) for (M, 3) queries, each from the tile that owns it."""
        out, bounded = xyz.new_empty(len(xyz), 5), xyz.detach().clamp(-keys.VOID, keys.VOID)
        for tile in self.tiles:
            if (own := tile.owns(bounded)).any():
                out[own] = self.field(tile).logits(xyz[own].to(self.model.device)).cpu()
        return out

    def weld(self, finish: Finish) -> Weld:
        seams = Seams(torch.stack([tile.box for tile in self.tiles]))

        def own_part(number: int) -> tuple[Surface, Tensor, Tensor, Tensor]:
            log.info(f"meshing tile {number + 1} of {len(self.tiles)}")
            try:
                field = self.field(self.tiles[number])
                return seams.own_part(number, finish.open(field, seams.shared(number, field.octree)))
            finally:
                seams.release(number)

        weld = Weld()
        with side_by_side(self.workers) as pool:
            for part in pool.map(own_part, range(len(self.tiles))):
                weld.add(*part)
                _return_freed_memory()
        weld.untangle_seams()
        return weld


def _near(field: Field, tile: Tile) -> Field:
    """Coarse passes answer far beyond a tile, and poorly, so the surface is not followed there."""
    reach = MARGIN // 2 * field.typical

    def decode(xyz: Tensor) -> Tensor:
        logits = field.decode(xyz)
        logits[:, 1] -= UNSEEN * ~tile.owns(xyz, reach)
        return logits

    return replace(field, points=field.points[tile.owns(field.points, reach)], decode=decode)


def _return_freed_memory() -> None:
    """Glibc keeps freed memory in each thread's heap, where the next tile may not find a use for it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@torch.no_grad()
def _orient_normals(model: SparseConvONet, scan: PreparedScan, workload: Workload, budget: float) -> Tensor:
    """Orienting normals is cheap, so it takes far larger tiles, and overlapping tiles read the same guesses."""
    if scan.is_oriented:
        return torch.zeros(3).expand(scan.points.shape)
    guesses = torch.zeros_like(scan.points, dtype=torch.float16)
    for tile in tiles(
        scan.points,
        workload,
        costs.ORIENTING_PER_POINT,
        costs.ORIENTING_PER_BLOCK,
        budget,
        ORIENTING_MARGIN,
        scan.typical,
    ):
        points = scan.points.index_select(0, tile.rows)
        own = tile.owns(points)
        guesses[tile.rows[own]] = model.orient_normals(points / scan.typical, scan.flip).cpu().half()[own]
    return guesses
