"""The two meshes of a field: the sheet that the scanner saw, or a closed solid behind it."""

import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..models import Field
from .extraction import extract_surface
from .flattening import flattened
from .rims import trimmed, with_holes_closed
from .surface import Surface

SEEN, BOLDLY_SEEN = 2.3, -1.0  # logits above which surface is kept
HOLE, BOLD_HOLE = 8.0, 60.0  # voxels: the radius up to which a flat hole is closed
CRUMB = 12.0  # square voxels: a smaller piece is noise
WALL = 4.0  # voxels: how far a solid reaches behind what was seen


def seen_sheet(field: Field, fill: bool = False) -> Surface:
    """One sheet where there is evidence: the unseen backs of walls are left out. `fill` asks for less evidence."""
    level, hole = (BOLDLY_SEEN, BOLD_HOLE) if fill else (SEEN, HOLE)
    surface = trimmed(extract_surface(field.logits, field.points), level)
    surface = surface.select(surface.piece_areas() >= CRUMB)
    return with_holes_closed(flattened(surface), hole)


def closed_solid(field: Field, fill: bool = False) -> Surface:
    """A closed, manifold surface around the solid that lies within WALL of the seen sheet."""
    sheet = seen_sheet(field, fill)
    if not len(sheet.faces):
        return sheet
    tree = KDTree(sheet.vertices.cpu().numpy())

    def clipped(xyz: Tensor) -> Tensor:
        distances = tree.query(xyz.cpu().numpy(), distance_upper_bound=WALL + 2, workers=torch.get_num_threads())[0]
        occupied, seen = field.logits(xyz).T
        return torch.stack([occupied.minimum(8 * (WALL - xyz.new_tensor(distances).clamp(max=WALL + 2))), seen], dim=1)

    # The outside of a sealed room is a separate shell, so seeds go all the way through the walls.
    starts, inwards = sheet.vertices[sheet.faces[::4, 0]], -torch.nn.functional.normalize(sheet.area_vectors()[::4])
    seeds = torch.cat([starts + depth * inwards for depth in range(int(WALL) + 2)])
    surface = extract_surface(clipped, seeds, whole=True)

    vectors, corners = surface.area_vectors().double(), surface.faces[:, 0]
    volume = surface.sum_over_piece((vectors * surface.vertices[corners]).sum(1) / 3)
    area, seen_area = (surface.sum_over_piece(vectors.norm(dim=1) * w) for w in (1, surface.seen[corners] > 0))
    cavity = (volume <= 0) & (seen_area <= area / 2)  # that nobody saw
    return flattened(surface.select((area >= CRUMB) & ~cavity))
