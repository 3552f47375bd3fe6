"""Multiresolution isosurface extraction (MISE) on sparse cells, so that memory follows the surface."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from math import inf

import torch
from torch import Tensor

from ..sparse import Octree, keys
from ..sparse.octree import level_of
from .implicit import seen_facing
from .lattice import COLUMNS, OCCUPIED, SEEN, XYZ, KeyedRows, Lattice, Logits, centres, where
from .marching_cubes import EDGES, FACES, triangle_table
from .surface import Origins, Surface

Seam = AbstractContextManager[tuple[Octree, KeyedRows]]  # lends what other tiles have settled, and gets the new samples
TOLERANCE = 0.15  # a logit: from this near to zero, one more step is not checked
BACKS = 2.0  # logits: the benefit of the doubt for a side of a part that was seen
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
        lattice = Lattice(logits, tree, refinements, known)
        crossed = _follow(lattice, lattice.cells_at(_search(lattice, seeds, levels) if levels else seeds), unseen)
    return _triangulate(lattice, *crossed)


def _search(lattice: Lattice, seeds: Tensor, levels: int) -> Tensor:
    """The (N, 3) seeds, and more in those of the larger cells around them that the surface crosses."""
    seed_cells = keys.distinct(keys.pack((seeds - 0.5).floor().long()))
    cells = seed_cells[:0]
    for level in range(levels, 0, -1):
        holding = keys.pack(keys.unpack(seed_cells)[0] >> level << level)
        cells = keys.distinct(torch.cat([cells, holding]))
        crossed = cells[_is_mixed(_cases(lattice.corners(cells, 1 << level)[1]), 255)]
        cells = keys.spread(crossed, keys.CORNERS << level - 1).flatten()
    return torch.cat([keys.unpack(cells)[0] + 1.0, seeds])


def _cases(corners: Tensor) -> Tensor:
    """(N,) marching-cubes cases from (8, N, 2) logits."""
    return torch.exp2(torch.arange(8.0, device=corners.device)).matmul((corners[..., OCCUPIED] > 0).float()).long()


def _is_mixed(cases: Tensor, mask: Tensor | int) -> Tensor:
    """Whether the corners in a bit mask are neither all solid nor all air."""
    return (cases & mask != 0) & (cases & mask != mask)


def _follow(lattice: Lattice, cells: Tensor, unseen: float) -> tuple[Tensor, Tensor, Tensor]:
    """The (N,) cells that the surface crosses, their cases and (8, N) nodes, by spreading through its crossed faces."""
    masks = cells.new_tensor([sum(1 << corner for corner in face) for face in FACES])
    exits = _is_mixed(torch.arange(256, device=cells.device)[:, None], masks)
    visited, found = KeyedRows(0), [cells.new_empty(10, 0)]
    while len(cells):
        cells = keys.distinct(cells)
        rows, unvisited = visited.get(cells)
        cells = cells[unvisited]
        visited.add(cells, rows[unvisited])
        nodes, corners = lattice.corners(cells)
        cases = _cases(corners)
        crossed = where(_is_mixed(cases, 255) & (corners[..., SEEN].amax(0) > unseen))
        cells, cases, nodes = cells[crossed], cases[crossed], nodes.index_select(1, crossed)
        found.append(torch.cat([cells[None], cases[None], nodes]))
        cells = _beyond(cells, level_of(nodes), exits.index_select(0, cases).T)
    columns = torch.cat(found, dim=1)
    return columns[0], columns[1], columns[2:]


def _beyond(cells: Tensor, levels: Tensor, exits: Tensor) -> Tensor:
    """The cells behind the faces in a (6, N) mask. Each lies at the far end of an edge of the face's smallest leaf."""
    places, beyond = cells + sum(keys.STEPS), []
    for number, (a, b, c, d) in enumerate(FACES):
        step, rows = keys.STEPS[number // 2], where(exits[number])
        smallest = levels[a].minimum(levels[b]).minimum(levels[c].minimum(levels[d])).index_select(0, rows)
        start, within = places.index_select(0, rows), (1 << smallest) - 1
        end = (start | within * step) + step if number % 2 else (start - step) & ~(within * step)
        is_edge = start & within * (sum(keys.STEPS) - step) == 0  # or else the face has no area
        beyond.append(end[where(is_edge)])
    return torch.cat(beyond) - sum(keys.STEPS)


def _triangulate(lattice: Lattice, cells: Tensor, cases: Tensor, nodes: Tensor) -> Surface:
    """An edge is named by the lowest finest voxel under the face between its leaves, with its axis as a batch index."""
    table, names, places = triangle_table().to(cells.device), [], []
    for number, (low, high) in enumerate(EDGES):
        step, rows = keys.STEPS[number // 4], where((cases >> low ^ cases >> high) & 1)
        below, above = nodes[low].index_select(0, rows), nodes[high].index_select(0, rows)
        over = (below + (step << level_of(below))).where(level_of(below) < level_of(above), above)
        names.append((over & keys.PLACE) + ((number // 4 << 3 * keys.BITS) - step))
        places.append(rows + number * len(cells))
    edges, rows = keys.grouped(torch.cat(names))
    numbers = cells.new_empty(12 * len(cells)).index_copy_(0, torch.cat(places), rows)

    owners, slots = torch.nonzero((table[:, :, 0] >= 0).index_select(0, cases), as_tuple=True)
    corners = (len(cells) * table).flatten(0, 1).index_select(0, cases[owners] * table.shape[1] + slots)
    faces = numbers.index_select(0, corners.add_(owners[:, None]).flatten()).view(-1, 3)
    a, b, c = faces.T
    whole = where((a != b) & (b != c) & (c != a))  # two edges of a cell may join the same leaves

    lower = edges & keys.PLACE
    ends = [lattice.octree.leaves(end) for end in (lower, lower + cells.new_tensor(keys.STEPS)[edges >> 3 * keys.BITS])]
    vertices, logits = _find_roots(lattice.logits, *(lattice.known.get(end)[0] for end in ends))
    sizes = 1 << level_of(torch.minimum(*ends))
    origins = Origins(edges, sizes, cells[owners[whole]])
    below, above = (1 << level_of(end)[:, None] for end in ends)
    homes = centres(ends[0]).lerp_(centres(ends[1]), below / (below + above))  # on the face between the two leaves
    surface = Surface(vertices, faces.index_select(0, whole), logits[:, SEEN], origins, homes)
    return replace(surface, seen=seen_facing(logits).minimum(seen_facing(logits, surface.vertex_normals()) + BACKS))


def _find_roots(logits: Logits, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Where the field is zero between (V, 5) samples of opposite sign, and its logits there.

    Interpolating the two logits would ripple every wall, so this runs the Illinois variant of regula falsi.
    """
    start, span = first[:, XYZ], second[:, XYZ] - first[:, XYZ]
    shares, found = start.new_empty(len(start)), None
    rows = torch.arange(len(start), device=start.device)
    a, value_a, b, value_b = torch.zeros_like(shares), first[:, OCCUPIED], torch.ones_like(shares), second[:, OCCUPIED]
    for _ in range(MAX_ROOT_STEPS):
        t = _secant(a, value_a, b, value_b)
        there = logits(start.index_select(0, rows).addcmul_(t[:, None], span.index_select(0, rows)))
        value, found = there[:, OCCUPIED].clone(), there if found is None else found.index_copy_(0, rows, there)
        crossed = (value > 0) != (value_b > 0)
        a, other = b.where(crossed, a), value_b.where(crossed, value_a)
        shares[rows] = _secant(a, other, t, value)
        unsettled = where((value.abs() > TOLERANCE) & (t != b))
        state = a, other.where(crossed, other / 2), t, value
        rows, a, value_a, b, value_b = (column.index_select(0, unsettled) for column in (rows, *state))
        if not len(rows):
            break
    assert found is not None
    return start.addcmul(shares[:, None], span), found


def _secant(a: Tensor, value_a: Tensor, b: Tensor, value_b: Tensor) -> Tensor:
    return (a + (b - a) * value_a / (value_a - value_b)).clamp_(MARGIN, 1 - MARGIN)
