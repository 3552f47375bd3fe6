"""Flat walls. The network averages noise over a few voxels; a plane can average it over a whole wall.

A set of places is held as its (4, 4) moments, the sum of outer products of (x, y, z, 1), so sets add up. A plane is
four numbers whose product with (x, y, z, 1) is the height above it.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from ..sparse import components, dot, keys, sum_by
from .surface import Surface

PATCH, ROUNDS = 4, 2  # a patch's side in voxels, and how many patches far its plane is pooled
WIDE, WALL = 40, 200  # square voxels, of which a pooled plane and a wall need more to count
RIPPLES = (0.005, 0.035)  # in voxels: the least and the most that a flat patch is taken to be rough
# In ripples: how near patches pool and how near they join a wall; how far a true wall typically strays; and how far
# a vertex moves to a pooled plane and to a wall.
POOLS, JOINS, TRUE, NUDGES, SNAPS = 4.5, 9, 5.7, 7, 14
REACH = 1.5  # voxels from a wall, within which the scan's points are its own
MOST = 250_000  # of the scan's points are read
PRIOR = 100  # points: what the network's placing of a wall is worth


def flattened(surface: Surface, points: Tensor, typical: int = 1) -> Surface:
    """Vertices move onto their wall, if that is truly flat, or else onto the plane that their surroundings share.

    The network places a wall with a small bias, so the scan's (N, 3) points, in random order, have the last word.
    It works in the voxels of most of the surface, which are the `typical` ones or twice as large.
    """
    assert surface.origins
    areas = surface.origins.sizes.square().double()
    unit = typical * (1 + (2 * (areas * (areas > typical**2)).sum() > areas.sum()))
    if not len(areas):
        return surface
    moved = _flattened(
        replace(surface, vertices=surface.vertices / unit), points[:MOST] / unit, (areas / unit**2).clamp(max=4)
    )
    return replace(surface, vertices=moved.vertices * unit)


def _flattened(surface: Surface, points: Tensor, areas: Tensor) -> Surface:
    normals = surface.vertex_normals()
    facing = torch.cat([normals, -normals], dim=1).argmax(1)  # parts a corner's walls, and a board's two sides
    names = keys.cells(surface.vertices, PATCH, facing)
    patches = keys.distinct(names)
    rows = keys.find(patches, names)
    own = _moments(surface.vertices, rows, len(patches), areas)
    planes = _fit(own, sum_by(rows, normals, len(patches)).double())
    full = own[:, 3, 3] > PATCH**2 / 2
    if not full.any():
        return surface
    ripple = _misfit(own, planes)[full].quantile(0.3).clamp(*RIPPLES)

    here, there = keys.adjacent(patches)
    wide, own_here = own, own.index_select(0, here)
    for _ in range(ROUNDS):  # each patch takes in the sets of the neighbours whose planes explain it
        gaps = _misfit(own_here, planes.index_select(0, there)) / ripple
        trust = 0.5 * torch.exp(-(gaps / POOLS).square().clamp(max=30))
        wide = own + sum_by(here, wide.index_select(0, there).mul_(trust[:, None, None]), len(patches))
        planes = _fit(wide, planes[:, :3])
    pooled = _within(_misfit(own, planes), NUDGES * ripple) * (1 - _within(wide[:, 3, 3], WIDE))

    walls = components(torch.stack([here, there], dim=1)[(gaps < JOINS) & (pooled > 0.3)[there]], len(patches))
    walls = walls.unique(return_inverse=True)[1]
    sets, wall_planes, trueness = _fit_walls(own, planes, walls, ripple)
    snaps = trueness[walls] * _within(_misfit(own, wall_planes[walls]), SNAPS * ripple)
    scanned = _points_on_walls(points, patches, walls.where(snaps > 0.5, -1), wall_planes)
    wall_planes = _fit(PRIOR * sets / sets[:, 3:, 3:] + scanned, wall_planes[:, :3])

    planes = planes.lerp(wall_planes[walls], (snaps / (snaps + (1 - snaps) * pooled + 1e-9))[:, None])
    shares, limits = snaps + (1 - snaps) * pooled, ripple * (NUDGES + (SNAPS - NUDGES) * snaps)
    planes = planes.index_select(0, rows)
    heights = _heights(surface.vertices, planes).float()
    moves = heights * shares.float()[rows] * _within(heights, limits.float()[rows])
    return replace(surface, vertices=surface.vertices - moves[:, None] * planes[:, :3].float())


def _fit_walls(own: Tensor, planes: Tensor, walls: Tensor, ripple: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each wall's set, its plane, and how surely it is flat. Patches that stand out of their (P,) wall count little."""
    count, weights = int(walls.max()) + 1, torch.ones_like(planes[:, 0])
    fitted, sizes = sum_by(walls, planes, count), sum_by(walls, own[:, 3, 3], count)
    for _ in range(3):
        sets = sum_by(walls, weights[:, None, None] * own, count)
        fitted = _fit(sets, fitted[:, :3])
        gaps = _misfit(own, fitted[walls]) / ripple
        weights = 1 / (1 + (gaps / JOINS) ** 2) ** 2
    typical = (sum_by(walls, own[:, 3, 3] * gaps.log1p(), count) / sizes).expm1()
    return sets, fitted, _within(typical**2, TRUE**2) * (1 - _within(sizes, WALL))


def _points_on_walls(points: Tensor, patches: Tensor, walls: Tensor, planes: Tensor) -> Tensor:
    """Each wall's set of the points that can only be its own. (P,) `walls` are -1 for patches of anything else."""
    around = keys.spread(patches & keys.PLACE, keys.CORNERS).flatten()  # the eight corners of each patch's cell
    corners = keys.distinct(around)
    rows, offered = keys.find(corners, around), walls.repeat(8)
    least, most = (corners.scatter_reduce(0, rows, offered, how, include_self=False) for how in ("amin", "amax"))
    only = pad(least.where(least == most, -1), (0, 1), value=-1)

    def wall_at(xyz: Tensor) -> Tensor:
        nearest, rows = keys.grouped(keys.pack((xyz / PATCH).round().long()))  # sorted keys are found faster
        return only[keys.find(corners, nearest)].index_select(0, rows)

    found = wall_at(points)
    points, found = points[found >= 0], found[found >= 0]
    normals, heights = planes[found, :3].float(), _heights(points, planes[found]).float()
    own = heights.abs() < REACH
    for side in (-REACH, REACH):  # or noise would be cut off on one side alone, and move the wall
        own &= wall_at(points + (side - heights)[:, None] * normals) == found
    return _moments(points, found.where(own, -1), len(planes))


def _moments(xyz: Tensor, groups: Tensor, count: int, weights: Tensor | None = None) -> Tensor:
    """(count, 4, 4) sets of (N, 3) places, with (N,) weights."""
    xyz = pad(xyz.double(), (0, 1), value=1)
    weighted = xyz if weights is None else xyz * weights[:, None]
    rows = [sum_by(groups, weighted * xyz[:, axis, None], count) for axis in range(3)]
    return torch.stack([*rows, sum_by(groups, weighted, count)], dim=1)


def _fit(moments: Tensor, guesses: Tensor) -> Tensor:
    """(P, 4) planes through (P, 4, 4) moments, by one step of inverse iteration from (P, 3) guesses at the normals."""
    moments = moments / moments[:, 3:, 3:]
    centres, slack = moments[:, 3, :3], 1e-3 * torch.eye(3, device=moments.device)  # a few vertices keep the guess
    spread = moments[:, :3, :3] - centres[:, :, None] * centres[:, None] + slack
    adjugate = torch.linalg.cross(spread.roll(-1, 1), spread.roll(1, 1))
    normals = normalize((adjugate @ guesses[:, :, None])[:, :, 0])
    return torch.cat([normals, -dot(normals, centres)[:, None]], dim=1)


def _heights(xyz: Tensor, planes: Tensor) -> Tensor:
    return dot(xyz, planes[:, :3]) + planes[:, 3]


def _misfit(moments: Tensor, planes: Tensor) -> Tensor:
    """(P,) root mean square heights of sets above planes."""
    return ((planes[:, None] @ moments @ planes[:, :, None]).flatten() / moments[:, 3, 3]).abs().sqrt()


def _within(values: Tensor, limit: Tensor | float) -> Tensor:
    """A soft step from 1 to 0 around the limit."""
    return torch.exp(-(values / limit).square().square().clamp(max=30))
