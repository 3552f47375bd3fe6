"""Multiresolution isosurface extraction (MISE) on sparse cells, so that memory follows the surface."""

import torch
from torch import Tensor

from ..sparse import keys
from .cubes import EDGES, FACES, triangle_table
from .lattice import OCCUPIED, SEEN, XYZ, KeyedRows, Lattice, Logits, where
from .surface import Surface

UNSEEN = -2.0  # a logit: the surface is not followed out of a cell whose corners are all below it
TOLERANCE = 0.01  # a logit: how far from zero a vertex may stay
MAX_ROOT_STEPS = 12
MARGIN = 2e-3  # of an edge, kept between a vertex and its ends so that no two vertices coincide


def extract_surface(
    logits: Logits, seeds: Tensor, levels: int = 1, refinements: int = 1, whole: bool = False
) -> Surface:
    """The zero level of a field near (N, 3) `seeds`, followed as far as it was seen or, if `whole`, to its end.

    The search starts in cells 2**levels voxels wide and halves those that the surface crosses, down to one voxel.
    Where a thinner part may hide, voxels are searched `refinements` levels deeper and their nodes move into it.
    """
    lattice = Lattice(logits, refinements)
    seed_cells = keys.distinct(keys.pack((seeds - 0.5).floor().long()))
    cells = seed_cells[:0]
    for level in range(levels, 0, -1):
        holding = keys.pack(keys.unpack(seed_cells)[0] >> level << level)
        cells = keys.distinct(torch.cat([cells, holding]))
        crossed = cells[_is_mixed(_cases(lattice.corners(cells, 1 << level)), 255)]
        cells = keys.spread(crossed, keys.CORNERS << level - 1).flatten()
    return _triangulate(lattice, *_follow(lattice, torch.cat([cells, seed_cells]), whole))


def _cases(corners: Tensor) -> Tensor:
    """(N,) marching-cubes cases from (N, 8, 2) logits."""
    return ((corners[..., OCCUPIED] > 0) << torch.arange(8, device=corners.device)).sum(1)


def _is_mixed(cases: Tensor, mask: Tensor | int) -> Tensor:
    """Whether the corners in a bit mask are neither all solid nor all air."""
    return (cases & mask != 0) & (cases & mask != mask)


def _follow(lattice: Lattice, cells: Tensor, whole: bool) -> tuple[Tensor, Tensor]:
    """The cells that the surface crosses and their cases, found by spreading through every face that it crosses."""
    steps = cells.new_tensor([sign * step for step in keys.STEPS for sign in (-1, 1)])
    masks = cells.new_tensor([sum(1 << corner for corner in face) for face in FACES])
    visited, found = KeyedRows(0), [cells.new_empty(2, 0)]
    while len(cells):
        cells = keys.distinct(cells)
        rows, unvisited = visited.get(cells)
        cells = cells[unvisited]
        visited.add(cells, rows[unvisited])
        corners = lattice.corners(cells)
        cases = _cases(corners)
        crossed = where(_is_mixed(cases, 255) & (whole | (corners[..., SEEN].amax(1) > UNSEEN)))
        cells, cases = cells[crossed], cases[crossed]
        found.append(torch.stack([cells, cases]))
        cells = (cells[:, None] + steps)[_is_mixed(cases[:, None], masks)]
    cells, cases = torch.cat(found, dim=1)
    return cells, cases


def _triangulate(lattice: Lattice, cells: Tensor, cases: Tensor) -> Surface:
    """An edge is named by its lower node, with its axis in place of a batch index. Equal names weld vertices."""
    table = triangle_table().to(cells.device)
    owners, slots = torch.nonzero(table[:, :, 0][cases] >= 0, as_tuple=True)
    names = keys.shift(keys.CORNERS[[low for low, _ in EDGES]]) + (torch.arange(12) // 4 << 3 * keys.BITS)
    corners = cells[owners, None] + names.to(cells.device)[table[cases[owners], slots]]
    edges = keys.distinct(corners)
    coords, axes = keys.unpack(edges)
    ends = torch.stack([keys.pack(coords), keys.pack(coords) + cells.new_tensor(keys.STEPS)[axes]])
    nodes = keys.distinct(ends)
    vertices, seen = _find_roots(lattice.logits, *lattice.samples(nodes)[torch.searchsorted(nodes, ends)])
    return Surface(vertices, torch.searchsorted(edges, corners), seen)


def _find_roots(logits: Logits, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Where the field is zero between (V, 5) samples of opposite sign, and the seen logit there.

    Interpolating the two logits would ripple every wall, so this runs the Illinois variant of regula falsi.
    """
    start, span = first[:, XYZ], second[:, XYZ] - first[:, XYZ]
    vertices, seen = torch.empty_like(start), start.new_empty(len(start))
    rows = torch.arange(len(start), device=start.device)
    a, value_a, b, value_b = torch.zeros_like(seen), first[:, OCCUPIED], torch.ones_like(seen), second[:, OCCUPIED]
    for _ in range(MAX_ROOT_STEPS):
        t = (a + (b - a) * value_a / (value_a - value_b)).clamp_(MARGIN, 1 - MARGIN)
        vertices[rows] = xyz = start[rows] + t[:, None] * span[rows]
        value, seen[rows] = logits(xyz).T
        crossed = (value > 0) != (value_b > 0)
        state = torch.stack([b.where(crossed, a), value_b.where(crossed, value_a / 2), t, value])
        unsettled = where((value.abs() > TOLERANCE) & (t != b))
        rows, (a, value_a, b, value_b) = rows[unsettled], state[:, unsettled]
        if not len(rows):
            break
    return vertices, seen
