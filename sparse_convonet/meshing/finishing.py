"""The two meshes of a field: the sheet that the scanner saw, or a closed solid behind it."""

from dataclasses import dataclass

import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..models import Field
from .extraction import Seam, extract_surface
from .flattening import flattened
from .lids import lids
from .surface import Surface
from .trimming import faded, trimmed

SEEN, BOLDLY_SEEN = 2.6, -1.0  # logits above which surface is kept
BEYOND = 4.5  # logits below those, to which it is followed, since doubt amid certainty is kept too
HOLE, BOLD_HOLE = 8.0, 60.0  # voxels: the radius up to which a flat hole is closed
CRUMB = 28  # faces, of about twelve square voxels: a smaller piece is noise
SHRED = 0.7  # and so is one with a larger share of its faces at its rim
WALL = 4.0  # voxels: how far a solid reaches behind what was seen


@dataclass(frozen=True)
class Finish:
    watertight: bool = False  # a closed, manifold solid; or else one sheet, without the unseen backs of walls
    fill: bool = False  # ask for less evidence

    def __call__(self, field: Field) -> Surface:
        body = self.open(field)
        more = self.lids(body)
        return Surface(
            *map(torch.cat, [(body.vertices, more.vertices), (body.faces, more.faces), (body.seen, more.seen)])
        )

    def open(self, field: Field, seam: Seam | None = None) -> Surface:
        """The work that can be done tile by tile."""
        if not self.watertight:
            return self._sheet(field, seam)
        sheet = self._sheet(field)
        return _solid_behind(sheet, field, seam) if len(sheet.faces) else sheet

    def lids(self, surface: Surface) -> Surface:
        """What is added to the whole. A solid has a hole only where one tile found a part that the next did not."""
        return lids(surface, None if self.watertight else BOLD_HOLE if self.fill else HOLE)

    def _sheet(self, field: Field, seam: Seam | None = None) -> Surface:
        level = BOLDLY_SEEN if self.fill else SEEN
        surface = extract_surface(field.logits, field.points, 0, unseen=level - BEYOND, seam=seam)
        if field.thinnest and not self.fill:
            surface = faded(surface, field.points, field.thinnest)
        surface = trimmed(surface, level)
        at_rim = (surface.corners_in(surface.seen < level) > 0).float()
        size, rim = surface.sum_over_piece(torch.stack([torch.ones_like(at_rim), at_rim], dim=1)).T
        return flattened(surface.select((size >= CRUMB) & (rim <= SHRED * size)), field.points)


def _solid_behind(sheet: Surface, field: Field, seam: Seam | None) -> Surface:
    """The surface of the solid that lies within WALL of the sheet."""
    tree = KDTree(sheet.vertices.cpu().numpy())

    def clipped(xyz: Tensor) -> Tensor:
        distances = tree.query(xyz.cpu().numpy(), distance_upper_bound=WALL + 2, workers=torch.get_num_threads())[0]
        occupied, seen = field.logits(xyz).T
        return torch.stack([occupied.minimum(8 * (WALL - xyz.new_tensor(distances).clamp(max=WALL + 2))), seen], dim=1)

    # The outside of a sealed room is a separate shell, so seeds go all the way through the walls.
    starts, inwards = sheet.vertices[sheet.faces[::4, 0]], -torch.nn.functional.normalize(sheet.area_vectors()[::4])
    seeds = torch.cat([starts + depth * inwards for depth in range(int(WALL) + 2)])
    surface = extract_surface(clipped, seeds, seam=seam)

    vectors, corners = surface.area_vectors().double(), surface.faces[:, 0]
    volumes, areas = (vectors * surface.vertices[corners]).sum(1), vectors.norm(dim=1)
    sums = torch.stack([volumes, areas, areas * (surface.seen[corners] > 0), torch.ones_like(areas)], dim=1)
    volume, area, seen_area, size = surface.sum_over_piece(sums).T
    cavity = (volume <= 0) & (seen_area <= area / 2)  # that nobody saw
    return flattened(surface.select((size >= CRUMB) & ~cavity), field.points)
