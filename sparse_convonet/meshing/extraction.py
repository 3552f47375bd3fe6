"""Multiresolution isosurface extraction (MISE) on sparse cells, so that memory follows the surface."""

from contextlib import AbstractContextManager, nullcontext
from math import inf

import torch
from torch import Tensor

from ..sparse import keys
from .cubes import EDGES, FACES, triangle_table
from .lattice import COLUMNS, OCCUPIED, SEEN, XYZ, KeyedRows, Lattice, Logits, where
from .surface import Surface

Seam = AbstractContextManager[KeyedRows]  # lends the samples that other tiles have taken, and gets the new ones
TOLERANCE = 0.15  # a logit: from this near to zero, one more step is not checked
MAX_ROOT_STEPS = 12
MARGIN = 2e-3  # of an edge, kept between a vertex and its ends so that no two vertices coincide


def extract_surface(
    logits: Logits,
    seeds: Tensor,
    levels: int = 1,
    refinements: int = 1,
    unseen: float = -inf,
    seam: Seam | None = None,
) -> Surface:
    """The zero level of a field near (N, 3) `seeds`, followed while a corner's seen logit is above `unseen`.

    The search starts in cells 2**levels voxels wide and halves those that the surface crosses, down to one voxel.
    Where a thinner part may hide, voxels are searched `refinements` levels deeper and their nodes move into it.
    """
    with seam or nullcontext(KeyedRows(COLUMNS)) as known:
        lattice = Lattice(logits, refinements, known)
        cells, cases = _follow(lattice, _search(lattice, seeds, levels), unseen)
    return _triangulate(lattice, cells, cases)


def _search(lattice: Lattice, seeds: Tensor, levels: int) -> Tensor:
    """The cells that hold seeds, and those inside the larger cells around them that the surface crosses."""
    seed_cells = keys.distinct(keys.pack((seeds - 0.5).floor().long()))
    cells = seed_cells[:0]
    for level in range(levels, 0, -1):
        holding = keys.pack(keys.unpack(seed_cells)[0] >> level << level)
        cells = keys.distinct(torch.cat([cells, holding]))
        crossed = cells[_is_mixed(_cases(lattice.corners(cells, 1 << level)), 255)]
        cells = keys.spread(crossed, keys.CORNERS << level - 1).flatten()
    return torch.cat([cells, seed_cells])


def _cases(corners: Tensor) -> Tensor:
    """(N,) marching-cubes cases from (8, N, 2) logits."""
    return torch.exp2(torch.arange(8.0, device=corners.device)).matmul((corners[..., OCCUPIED] > 0).float()).long()


def _is_mixed(cases: Tensor, mask: Tensor | int) -> Tensor:
    """Whether the corners in a bit mask are neither all solid nor all air."""
    return (cases & mask != 0) & (cases & mask != mask)


def _follow(lattice: Lattice, cells: Tensor, unseen: float) -> tuple[Tensor, Tensor]:
    """The cells that the surface crosses and their cases, found by spreading through every face that it crosses."""
    steps = cells.new_tensor([sign * step for step in keys.STEPS for sign in (-1, 1)])
    masks = cells.new_tensor([sum(1 << corner for corner in face) for face in FACES])
    leaves = _is_mixed(torch.arange(256, device=cells.device)[:, None], masks)
    visited, found = KeyedRows(0), [cells.new_empty(2, 0)]
    while len(cells):
        cells = keys.distinct(cells)
        rows, unvisited = visited.get(cells)
        cells = cells[unvisited]
        visited.add(cells, rows[unvisited])
        corners = lattice.corners(cells)
        cases = _cases(corners)
        crossed = where(_is_mixed(cases, 255) & (corners[..., SEEN].amax(0) > unseen))
        cells, cases = cells[crossed], cases[crossed]
        found.append(torch.stack([cells, cases]))
        cells = (cells + steps[:, None]).flatten()[where(leaves.index_select(0, cases).T.flatten())]
    cells, cases = torch.cat(found, dim=1)
    cells, order = keys.sort(cells)
    return cells, cases[order]


def _triangulate(lattice: Lattice, cells: Tensor, cases: Tensor) -> Surface:
    """An edge is named by its lower node, with its axis in place of a batch index. Equal names weld vertices."""
    table, (lows, highs) = triangle_table().to(cells.device), cells.new_tensor(EDGES).T
    names = keys.spread(cells, keys.CORNERS[[low for low, _ in EDGES]])
    names += torch.arange(12, device=cells.device)[:, None] // 4 << 3 * keys.BITS
    every = torch.arange(256, device=cells.device)
    crossed = ((every >> lows[:, None] ^ every >> highs[:, None]) & 1).bool().index_select(1, cases)
    edges = keys.distinct(names.flatten()[where(crossed.flatten())])
    owners, slots = torch.nonzero((table[:, :, 0] >= 0).index_select(0, cases), as_tuple=True)
    corners = (len(cells) * table).flatten(0, 1).index_select(0, cases[owners] * table.shape[1] + slots)
    faces = keys.find(edges, names).flatten().index_select(0, corners.add_(owners[:, None]).flatten()).view(-1, 3)
    ends = edges & keys.PLACE, (edges & keys.PLACE) + cells.new_tensor(keys.STEPS)[edges >> 3 * keys.BITS]
    vertices, seen = _find_roots(lattice.logits, *(lattice.known.get(nodes)[0] for nodes in ends))
    return Surface(vertices, faces, seen, edges)


def _find_roots(logits: Logits, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Where the field is zero between (V, 5) samples of opposite sign, and the seen logit there.

    Interpolating the two logits would ripple every wall, so this runs the Illinois variant of regula falsi.
    """
    start, span = first[:, XYZ], second[:, XYZ] - first[:, XYZ]
    shares, seen = start.new_empty(2, len(start))
    rows = torch.arange(len(start), device=start.device)
    a, value_a, b, value_b = torch.zeros_like(seen), first[:, OCCUPIED], torch.ones_like(seen), second[:, OCCUPIED]
    for _ in range(MAX_ROOT_STEPS):
        t = _secant(a, value_a, b, value_b)
        value, seen[rows] = logits(start.index_select(0, rows).addcmul_(t[:, None], span.index_select(0, rows))).T
        crossed = (value > 0) != (value_b > 0)
        a, other = b.where(crossed, a), value_b.where(crossed, value_a)
        shares[rows] = _secant(a, other, t, value)
        unsettled = where((value.abs() > TOLERANCE) & (t != b))
        state = a, other.where(crossed, other / 2), t, value
        rows, a, value_a, b, value_b = (column.index_select(0, unsettled) for column in (rows, *state))
        if not len(rows):
            break
    return start.addcmul(shares[:, None], span), seen


def _secant(a: Tensor, value_a: Tensor, b: Tensor, value_b: Tensor) -> Tensor:
    return (a + (b - a) * value_a / (value_a - value_b)).clamp_(MARGIN, 1 - MARGIN)
