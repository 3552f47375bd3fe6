"""The two meshes of a field: the open surface that the scanner saw, or a closed solid behind it."""

from contextlib import nullcontext
from dataclasses import dataclass

import torch

from .extraction import Seam, extract_surface
from .flattening import flattened
from .hole_filling import fill_holes
from .implicit import Implicit, seen_facing
from .lattice import COLUMNS, KeyedRows
from .solids import solid_behind, sound_shells
from .surface import Surface
from .trimming import trimmed

BOLDLY_SEEN = -1.0  # the logit above which surface is kept with `fill`
LEEWAY = 1.0  # logits below the surest tenth of a scan's points, so that a model that is never sure still keeps surface
BEYOND = 4.5  # logits below those, to which it is followed, since doubt amid certainty is kept too
HOLE, BOLD_HOLE = 8.0, 60.0  # voxels: the radius up to which a flat hole is closed
CRUMB = 16  # faces, of about seven square voxels: a smaller piece is noise


@dataclass(frozen=True)
class Finish:
    watertight: bool = False  # a closed, manifold solid; or else open, without the unseen backs of walls
    fill: bool = False  # ask for less evidence

    def __call__(self, field: Implicit) -> Surface:
        """On the field's device. A few of its faces may intersect until it is `untangled`."""
        body = self.open(field)
        if self.watertight:
            return body.select(sound_shells(body, field.typical)[body.faces[:, 0]])
        return body.extended(self.fillings(body, field.typical))

    def open(self, field: Implicit, seam: Seam | None = None) -> Surface:
        """The work that can be done tile by tile."""
        samples = KeyedRows(COLUMNS)
        surface = self._visible(field, nullcontext((field.octree, samples)) if self.watertight else seam)
        if self.watertight and len(surface.faces):
            seam = seam or nullcontext((field.octree, KeyedRows(COLUMNS)))
            surface = solid_behind(surface, samples, field.logits, field.typical, seam)
        return flattened(surface, field.points, field.typical)

    def fillings(self, surface: Surface, typical: int = 1) -> Surface:
        """What is added to the whole. A solid has a hole only where one tile found a part that the last did not."""
        return fill_holes(surface, None if self.watertight else typical * (BOLD_HOLE if self.fill else HOLE))

    def _visible(self, field: Implicit, seam: Seam | None) -> Surface:
        level = BOLDLY_SEEN if self.fill else min(field.trim, max(_best_seen(field) - LEEWAY, 0))
        surface = extract_surface(field.logits, field.points, 0, unseen=level - BEYOND, octree=field.octree, seam=seam)
        surface = trimmed(surface, level)
        return surface.select(surface.sum_over_piece(torch.ones_like(surface.faces[:, 0])) >= CRUMB)


def _best_seen(field: Implicit) -> float:
    return float(seen_facing(field.logits(field.points[:1000])).quantile(0.9))
