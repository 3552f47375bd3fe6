"""The closed solid behind an open surface, and which of its shells to keep."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize

from ..budget import reserve
from ..sparse import Octree, add_rows_, components, dot, keys
from .extraction import Seam, extract_surface
from .lattice import OCCUPIED, SEEN, XYZ, KeyedRows, Logits, where
from .surface import PART, Surface

WALL = 4.0  # voxels: how far a solid reaches behind what was seen
SLOPE = 2.0  # logits over each quarter of that, with which it ends
CUT = -1e3  # the seen logit there
SEEDS = 32  # visible faces to each line of seeds
CRUMB = 150.0  # square voxels: a body of which less was seen is noise
ROOMY = 2 * WALL  # voxels: the radius of the smallest cavity that a scanner can have been in
MAJOR = 0.1  # of the most that was seen of any shell: one with as much is never too small
VERTEX_BYTES = 32


def solid_behind(visible: Surface, samples: KeyedRows, logits: Logits, typical: int, seam: Seam) -> Surface:
    """The surface of the solid that lies within WALL of a `visible` one, whose `samples` are used again."""
    assert visible.origins
    tree = KDTree(visible.vertices.cpu().numpy(), leafsize=32, balanced_tree=False)
    walls = (2.0 * visible.origins.sizes).clamp(min=WALL * typical)
    farthest = 1.5 * float(walls.max())

    def blocks(xyz: Tensor) -> Tensor:  # so small that all of one is within WALL of any place in it
        return keys.cells(xyz, WALL / 2 * typical)

    near = keys.distinct(blocks(visible.vertices))

    def clipped(xyz: Tensor, out: Tensor) -> Tensor:
        """The field's logits at (M, 3) places, changed in place."""
        deep = where(out[:, OCCUPIED] > 0)
        deep = deep[where(keys.find(near, blocks(xyz[deep])) < 0)]
        found = tree.query(xyz[deep].cpu().numpy(), distance_upper_bound=farthest, workers=torch.get_num_threads())
        distances, rows = xyz.new_tensor(found[0]), torch.from_numpy(found[1]).to(xyz.device).clamp(max=len(walls) - 1)
        depths = (distances / walls[rows]).clamp(max=1.5)
        out[deep, OCCUPIED] = out[deep, OCCUPIED].minimum(4 * SLOPE * (1 - depths))
        out[deep[where(depths > 0.75)], SEEN] = CUT
        return out

    @contextmanager
    def resumed() -> Iterator[tuple[Octree, KeyedRows]]:
        with seam as (octree, known):
            new, device = known.get(samples.numbers.keys)[1], visible.vertices.device
            rows = samples.rows[new].to(device)
            known.add(samples.numbers.keys[new], clipped(rows[:, XYZ], rows).cpu())
            yield octree, known

    # The outside of a sealed room is a separate shell, so seeds go all the way through the walls.
    rows, inwards = visible.faces[::SEEDS, 0], -normalize(visible.area_vectors()[::SEEDS])
    behind = [visible.vertices[rows] + share * walls[rows, None] * inwards for share in torch.arange(1, 6) / 4]
    seeds = torch.cat([visible.vertices, *behind])
    return extract_surface(lambda xyz: clipped(xyz, logits(xyz)), seeds, 0, seam=resumed())


def sound_shells(solid: Surface, typical: int) -> Tensor:
    """(V,) whether to keep each vertex's shell: not that of a crumb, nor that of a cavity which nobody saw into."""
    if not len(solid.faces):
        return torch.zeros_like(solid.seen, dtype=torch.bool)
    reserve(VERTEX_BYTES * len(solid.vertices), "sorting the solid's shells")
    firsts, shells = keys.grouped(components(solid.faces, len(solid.vertices)))
    volume, area, seen = _measures(solid, shells, len(firsts)).T
    low, high = (
        solid.vertices[firsts].scatter_reduce_(0, shells[:, None].expand(-1, 3), solid.vertices, how)
        for how in ("amin", "amax")
    )

    def boxed(around: Tensor, within: Tensor) -> Tensor:
        """(P, 2) pairs of a shell in one mask and a shell, within its box, in another."""
        around, within = where(around), where(within)
        i, j = ((low[around, None] < low[within]) & (high[around, None] > high[within])).all(2).nonzero().T
        return torch.stack([around[i], within[j]], dim=1)

    major = MAJOR * seen.max()
    least = major.clamp(max=CRUMB * typical**2)
    outer, inner = (volume > 0) & (area >= least), (volume < 0) & (area >= least)
    bodies = outer & (seen >= least)
    rooms = inner & (seen > area / 2) & ((-3 * volume > ROOMY * typical * area) | (seen >= major))
    for cavity, body in boxed(inner & ~rooms, bodies).tolist():  # what stands in a cavity was seen in there
        rooms[cavity] |= _encloses(solid, shells == cavity, solid.vertices[firsts[body]])
    bodies[boxed(outer, rooms)[:, 0]] = True  # nobody saw the outside of a sealed room
    return (bodies | rooms)[shells]


def _measures(solid: Surface, shells: Tensor, count: int) -> Tensor:
    """(count, 3) the signed volume, the area and the area that was seen of each shell, from those of (V,) vertices."""
    sums = solid.vertices.new_zeros(count, 3, dtype=torch.float64)
    for faces in solid.faces.split(PART):
        vectors, corners = Surface(solid.vertices, faces, solid.seen).area_vectors().double(), faces[:, 0]
        volumes, areas = dot(vectors, solid.vertices[corners].double()) / 3, dot(vectors, vectors).sqrt()
        add_rows_(sums, shells[corners], torch.stack([volumes, areas, areas * (solid.seen[corners] > 0)], dim=1))
    return sums


def _encloses(solid: Surface, shell: Tensor, place: Tensor) -> Tensor:
    """Whether the shell with a (V,) mask of vertices winds around a place (Van Oosterom and Strackee 1983)."""
    a, b, c = normalize(solid.vertices[solid.faces[shell[solid.faces[:, 0]]]] - place, dim=2).unbind(1)
    halves = torch.atan2(dot(a, torch.linalg.cross(b, c)), 1 + dot(a, b) + dot(b, c) + dot(c, a))
    return halves.sum().abs() > torch.pi
