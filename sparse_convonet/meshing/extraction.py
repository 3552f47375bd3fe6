"""Multiresolution isosurface extraction (MISE) on sparse cells, so that memory follows the surface."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from math import inf

import torch
from torch import Tensor

from ..sparse import Octree, keys
from ..sparse.numbering import Numbering
from ..sparse.octree import level_of
from .implicit import seen_facing
from .lattice import COLUMNS, OCCUPIED, SEEN, XYZ, KeyedRows, Lattice, Logits, centres, where
from .marching_cubes import march
from .surface import Origins, Surface

Seam = AbstractContextManager[tuple[Octree, KeyedRows]]  # lends what other tiles have settled, and gets the new samples
TOLERANCE = 0.1  # of an edge: a step towards a root that is shorter is not checked
MAX_ROOT_STEPS = 12
MARGIN = 2e-3  # of an edge, kept between a vertex and its ends so that no two vertices coincide


def extract_surface(
    logits: Logits,
    seeds: Tensor,
    levels: int = 1,
    refinements: int = 1,
    unseen: float = -inf,
    octree: Octree | None = None,
    seam: Seam | None = None,
) -> Surface:
    """The zero level of a field near (N, 3) `seeds`, followed while a corner's seen logit is above `unseen`.

    The search starts in cells 2**levels voxels wide and halves those that the surface crosses, down to one voxel.
    The mesh is as fine as the `octree`'s leaves. Where a thinner part may hide, they are searched `refinements`
    levels deeper and their nodes move into it.
    """
    with seam or nullcontext((octree or Octree(), KeyedRows(COLUMNS))) as (tree, known):
        lattice = Lattice(logits, seeds.device, tree, refinements, known)
        cells = lattice.cells_at(_search(lattice, seeds.cpu(), levels) if levels else seeds)
        names, cells = _follow(lattice, cells, unseen)
    return _surface(lattice, names, cells)


def _search(lattice: Lattice, seeds: Tensor, levels: int) -> Tensor:
    """The (N, 3) seeds, and more in those of the larger cells around them that the surface crosses."""
    seed_cells = keys.distinct(keys.cells(seeds - 0.5))
    cells = seed_cells[:0]
    for level in range(levels, 0, -1):
        holding = keys.pack(keys.unpack(seed_cells)[0] >> level << level)
        cells = keys.distinct(torch.cat([cells, holding]))
        corners = lattice.corners(cells, 1 << level)
        solid = lattice.known.rows[corners, OCCUPIED] > 0
        crossed = cells[solid.any(1) & ~solid.all(1)]
        cells = keys.spread(crossed, keys.CORNERS << level - 1).flatten()
    return torch.cat([keys.unpack(cells)[0] + 1.0, seeds])


def _follow(lattice: Lattice, cells: Tensor, unseen: float) -> tuple[Tensor, Tensor]:
    """Spread from (N,) cells through the faces that the surface crosses. The results are those of `march`."""
    visited, known, found = Numbering(len(cells)), lattice.known, [(cells.new_empty(0, 3), cells[:0])]
    while len(cells := keys.distinct(visited.new(cells))):
        corners = lattice.corners(cells)
        names, owners, cells = march(cells, corners, known.numbers.keys, known.rows, unseen)
        found.append((names, owners))
    return torch.cat([names for names, _ in found]), torch.cat([owners for _, owners in found])


def _surface(lattice: Lattice, names: Tensor, cells: Tensor) -> Surface:
    """On the field's device, from the (F, 3) names of the triangles' edges and their (F,) cells."""
    edges, faces = keys.grouped(names.flatten())
    lower, device = edges & keys.PLACE, lattice.device
    ends = [lattice.octree.leaves(end) for end in (lower, lower + torch.tensor(keys.STEPS)[edges >> 3 * keys.BITS])]
    vertices, logits = _find_roots(lattice.logits, *(lattice.known.get(end)[0].to(device) for end in ends))
    below, above = (1 << level_of(end) for end in ends)
    homes = centres(ends[0]).lerp_(centres(ends[1]), (below / (below + above))[:, None])  # on the face between them
    origins = Origins(*(column.to(device) for column in (edges, below.minimum(above), cells)))
    surface = Surface(vertices, faces.view(-1, 3).to(device), logits[:, SEEN], origins, homes.to(device))
    return replace(surface, seen=seen_facing(logits, surface.vertex_normals()))


def _find_roots(logits: Logits, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Where the field is zero between (V, 5) samples of opposite sign, and its logits there.

    Interpolating the two logits would ripple every wall, so this runs regula falsi (Anderson and Björck 1973).
    """
    start, span = first[:, XYZ], second[:, XYZ] - first[:, XYZ]
    shares, found = start.new_empty(len(start)), None
    rows = torch.arange(len(start), device=start.device)
    a, value_a, b, value_b = torch.zeros_like(shares), first[:, OCCUPIED], torch.ones_like(shares), second[:, OCCUPIED]
    t = _secant(a, value_a, b, value_b)
    for _ in range(MAX_ROOT_STEPS):
        there = logits(start.index_select(0, rows).addcmul_(t[:, None], span.index_select(0, rows)))
        value, found = there[:, OCCUPIED].clone(), there if found is None else found.index_copy_(0, rows, there)
        crossed = (value > 0) != (value_b > 0)
        # The end that stays is damped, so that the next secant follows the field's curve.
        damping = (1 - value / value_b).nan_to_num().clamp(min=0.5)
        a, value_a = b.where(crossed, a), value_b.where(crossed, value_a * damping)
        shares[rows] = following = _secant(a, value_a, t, value)
        unsettled, state = where((following - t).abs() > TOLERANCE), (rows, a, value_a, t, value, following)
        rows, a, value_a, b, value_b, t = (column.index_select(0, unsettled) for column in state)
        if not len(rows):
            break
    assert found is not None
    return start.addcmul(shares[:, None], span), found


def _secant(a: Tensor, value_a: Tensor, b: Tensor, value_b: Tensor) -> Tensor:
    return (a + (b - a) * value_a / (value_a - value_b)).clamp_(MARGIN, 1 - MARGIN)
