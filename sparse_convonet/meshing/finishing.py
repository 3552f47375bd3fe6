"""The two meshes of a field: the sheet that the scanner saw, or a closed solid behind it."""

from dataclasses import dataclass

import torch
from scipy.spatial import KDTree
from torch import Tensor

from .extraction import Seam, extract_surface
from .flattening import flattened
from .implicit import Implicit, seen_facing
from .lids import lids
from .surface import Surface
from .trimming import trimmed

BOLDLY_SEEN = -1.0  # the logit above which surface is kept with `fill`
LEEWAY = 1.0  # logits below the surest tenth of a scan's points, so that a model that is never sure still keeps surface
BEYOND = 4.5  # logits below those, to which it is followed, since doubt amid certainty is kept too
HOLE, BOLD_HOLE = 8.0, 60.0  # voxels: the radius up to which a flat hole is closed
CRUMB = 28  # faces, of about twelve square voxels: a smaller piece is noise
SHRED = 0.7  # and so is one with a larger share of its faces at its rim
WALL = 4.0  # voxels: how far a solid reaches behind what was seen


@dataclass(frozen=True)
class Finish:
    watertight: bool = False  # a closed, manifold solid; or else one sheet, without the unseen backs of walls
    fill: bool = False  # ask for less evidence

    def __call__(self, field: Implicit) -> Surface:
        body = self.open(field)
        more = self.lids(body, field.typical)
        vertices, faces = torch.cat([body.vertices, more.vertices]), torch.cat([body.faces, more.faces])
        return Surface(vertices, faces, torch.cat([body.seen, more.seen]))

    def open(self, field: Implicit, seam: Seam | None = None) -> Surface:
        """The work that can be done tile by tile."""
        if not self.watertight:
            return self._sheet(field, seam)
        sheet = self._sheet(field)
        return _solid_behind(sheet, field, seam) if len(sheet.faces) else sheet

    def lids(self, surface: Surface, typical: int = 1) -> Surface:
        """What is added to the whole. A solid has a hole only where one tile found a part that the next did not."""
        return lids(surface, None if self.watertight else typical * (BOLD_HOLE if self.fill else HOLE))

    def _sheet(self, field: Implicit, seam: Seam | None = None) -> Surface:
        level = BOLDLY_SEEN if self.fill else min(field.trim, max(_best_seen(field) - LEEWAY, 0))
        surface = extract_surface(field.logits, field.points, 0, unseen=level - BEYOND, octree=field.octree, seam=seam)
        surface = trimmed(surface, level)
        at_rim = (surface.corners_in(surface.seen < level) > 0).float()
        size, rim = surface.sum_over_piece(torch.stack([torch.ones_like(at_rim), at_rim], dim=1)).T
        return flattened(surface.select((size >= CRUMB) & (rim <= SHRED * size)), field.points, field.typical)


def _best_seen(field: Implicit) -> float:
    return float(seen_facing(field.logits(field.points[:1000])).quantile(0.9))


def _solid_behind(sheet: Surface, field: Implicit, seam: Seam | None) -> Surface:
    """The surface of the solid that lies within WALL of the sheet."""
    assert sheet.origins
    tree, walls = KDTree(sheet.vertices.cpu().numpy()), (2.0 * sheet.origins.sizes).clamp(min=WALL * field.typical)
    farthest = 1.5 * float(walls.max())

    def clipped(xyz: Tensor) -> Tensor:
        found = tree.query(xyz.cpu().numpy(), distance_upper_bound=farthest, workers=torch.get_num_threads())
        distances, rows = xyz.new_tensor(found[0]), torch.from_numpy(found[1]).to(xyz.device).clamp(max=len(walls) - 1)
        logits = field.logits(xyz)
        logits[:, 0].clamp_(max=8 * WALL * (1 - (distances / walls[rows]).clamp(max=1.5)))
        return logits

    # The outside of a sealed room is a separate shell, so seeds go all the way through the walls.
    rows, inwards = sheet.faces[::4, 0], -torch.nn.functional.normalize(sheet.area_vectors()[::4])
    seeds = torch.cat([sheet.vertices[rows] + share * walls[rows, None] * inwards for share in torch.arange(6) / 4])
    surface = extract_surface(clipped, seeds, octree=field.octree, seam=seam)

    vectors, corners = surface.area_vectors().double(), surface.faces[:, 0]
    volumes, areas = (vectors * surface.vertices[corners]).sum(1), vectors.norm(dim=1)
    sums = torch.stack([volumes, areas, areas * (surface.seen[corners] > 0), torch.ones_like(areas)], dim=1)
    volume, area, seen_area, size = surface.sum_over_piece(sums).T
    cavity = (volume <= 0) & (seen_area <= area / 2)  # that nobody saw
    return flattened(surface.select((size >= CRUMB) & ~cavity), field.points, field.typical)
