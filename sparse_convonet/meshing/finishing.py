"""The two meshes of a field: the sheet that the scanner saw, or a closed solid behind it."""

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch import Tensor

from ..models import Field
from .extraction import Surface, extract_surface

SURELY_SEEN = 1.5  # a logit. At even odds, sparse returns grow fringes and backs
PINHOLE = 25.0  # square voxels: a smaller patch of doubt stays in the sheet
CRUMB = 12.0  # square voxels: a smaller piece is noise
WALL = 4.0  # voxels: how far a solid reaches behind what was seen


def seen_sheet(field: Field) -> Surface:
    """One sheet where there is evidence: the unseen backs of walls are left out."""
    surface = extract_surface(field.logits, field.points)
    keep = surface.seen[surface.faces].mean(1) > SURELY_SEEN
    keep[~keep] = _piece_areas(surface.select(~keep)) < PINHOLE
    surface = surface.select(keep)
    for _ in range(2):  # file the teeth off the rim: each has a vertex that no other triangle uses
        surface = surface.select(torch.bincount(surface.faces.flatten())[surface.faces].amin(1) > 1)
    return surface.select(_piece_areas(surface) >= CRUMB)


def closed_solid(field: Field) -> Surface:
    """A closed, manifold surface around the solid that lies within WALL of the seen sheet."""
    sheet = seen_sheet(field)
    if not len(sheet.faces):
        return sheet
    tree = KDTree(sheet.vertices.cpu().numpy())

    def clipped(xyz: Tensor) -> Tensor:
        distances = tree.query(xyz.cpu().numpy(), distance_upper_bound=WALL + 2, workers=torch.get_num_threads())[0]
        occupied, seen = field.logits(xyz).T
        return torch.stack([occupied.minimum(8 * (WALL - xyz.new_tensor(distances).clamp(max=WALL + 2))), seen], dim=1)

    # The outside of a sealed room is a separate shell, so seeds go all the way through the walls.
    starts, inwards = sheet.vertices[sheet.faces[::4, 0]], -torch.nn.functional.normalize(_area_vectors(sheet)[::4])
    seeds = torch.cat([starts + depth * inwards for depth in range(int(WALL) + 2)])
    surface = extract_surface(clipped, seeds, whole=True)

    vectors, corners = _area_vectors(surface).double(), surface.faces[:, 0]
    volume = _sum_over_piece(surface, (vectors * surface.vertices[corners]).sum(1) / 3)
    area, seen_area = (_sum_over_piece(surface, vectors.norm(dim=1) * w) for w in (1, surface.seen[corners] > 0))
    return surface.select((area >= CRUMB) & ((volume > 0) | (seen_area > area / 2)))  # unseen cavities are filled


def _area_vectors(surface: Surface) -> Tensor:
    """(F, 3) normals as long as their triangles are large."""
    a, b, c = surface.vertices[surface.faces].unbind(1)
    return torch.linalg.cross(b - a, c - a) / 2


def _piece_areas(surface: Surface) -> Tensor:
    return _sum_over_piece(surface, _area_vectors(surface).norm(dim=1))


def _sum_over_piece(surface: Surface, values: Tensor) -> Tensor:
    """For each face, the sum of the (F,) values over the connected piece that it belongs to."""
    faces, count = surface.faces.cpu().numpy(), len(surface.vertices)
    links = coo_array((np.ones(2 * len(faces), bool), (faces[:, :2].ravel(), faces[:, 1:].ravel())), (count, count))
    pieces = torch.as_tensor(connected_components(links, directed=False)[1][faces[:, 0]], device=values.device)
    return values.new_zeros(count).index_add_(0, pieces, values)[pieces]
