"""Meshes of fields whose surfaces are known."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes
from torch.nn.functional import grid_sample, normalize
from trimesh import Trimesh
from trimesh.graph import connected_component_labels

from sparse_convonet.meshing import Finish, extract_surface
from sparse_convonet.meshing.finishing import BOLDLY_SEEN
from sparse_convonet.meshing.flattening import flattened
from sparse_convonet.meshing.solids import WALL
from sparse_convonet.models import Field
from sparse_convonet.sparse import Grid, Octree, keys
from sparse_convonet.sparse.octree import corners_of
from sparse_convonet.tiling.seams import Seams, Weld

SEEN = Field.trim


def logits_of(depth, seen=lambda xyz: torch.ones(len(xyz))):
    """`depth` is positive inside. The logits saturate, as a network's do, so interpolating them is not exact."""
    return lambda xyz: torch.stack([8 * depth(xyz).tanh(), 8 * seen(xyz)], dim=1)


def field_of(points, *functions):
    return Field(Grid(torch.zeros(3, dtype=torch.float64), 1.0), points, logits_of(*functions))


def as_mesh(surface):
    return Trimesh(surface.vertices.numpy(), surface.faces.numpy(), process=False)


def rim_length(mesh):
    return mesh.edges_unique_length[np.bincount(mesh.edges_unique_inverse) == 1].sum()


def on_sphere(radius):
    return radius * normalize(torch.randn(2000, 3, generator=torch.Generator().manual_seed(0)))


def assert_closed_manifold(mesh):
    assert mesh.is_watertight and mesh.is_winding_consistent
    # The corners at a vertex must form one fan: link those that face each other across an edge, and count groups.
    pairs, shared = mesh.face_adjacency, mesh.face_adjacency_edges
    corners = 3 * pairs[:, None] + (mesh.faces[pairs][:, None] == shared[..., None, None]).argmax(-1)
    assert connected_component_labels(corners.reshape(-1, 2), mesh.faces.size).max() + 1 == len(mesh.vertices)


@pytest.mark.parametrize("levels", [0, 1, 3])
def test_one_seed_gives_a_whole_sphere_on_its_level_set(levels):
    centre = torch.tensor([-300.3, 40.1, 7.0])
    logits = logits_of(lambda xyz: 12 - (xyz - centre).norm(dim=1))
    mesh = as_mesh(extract_surface(logits, centre + on_sphere(12)[:5], levels))
    assert_closed_manifold(mesh)
    # Root finding stops 0.02 voxels from this sphere, and its last, unchecked step removes most of that.
    assert np.abs(np.linalg.norm(mesh.vertices - centre.numpy(), axis=1) - 12).max() < 0.006
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.01)


def test_coarse_levels_find_a_surface_away_from_the_seeds():
    logits, seed = logits_of(lambda xyz: 12 - xyz.norm(dim=1)), torch.ones(1, 3)
    assert len(extract_surface(logits, seed, levels=0).faces) == 0
    assert as_mesh(extract_surface(logits, seed, levels=4)).area == pytest.approx(4 * np.pi * 12**2, rel=0.01)


@given(seed=st.integers(0, 2**31), refinements=st.integers(0, 2), side=st.integers(4, 24))
def test_any_field_gives_a_closed_manifold(seed, refinements, side):
    noise = torch.randn(1, 1, side, side, side, generator=torch.Generator().manual_seed(seed)) + 0.1
    logits = logits_of(lambda xyz: grid_sample(noise, xyz[None, None, None] / 6, align_corners=False).flatten() - 0.1)
    seeds = torch.cartesian_prod(*[torch.arange(-7.0, 8)] * 3)
    mesh = as_mesh(extract_surface(logits, seeds, refinements=refinements))
    assert_closed_manifold(mesh)
    assert mesh.volume > 0


def random_octree(seed, top=2):
    """Refined here and there within 32 voxels of the origin, each level inside the one above."""
    rng, blocks = torch.Generator().manual_seed(seed), {}
    cubes = keys.pack(torch.cartesian_prod(*[torch.arange(-8 >> top, 8 >> top)] * 3))
    for level in reversed(range(top)):
        cubes = keys.spread(keys.doubled(cubes), keys.CORNERS).flatten()
        cubes = cubes[torch.rand(len(cubes), generator=rng) < 0.25]
        blocks[level] = corners_of(cubes)
    return Octree(blocks, top)


@given(seed=st.integers(0, 2**31), side=st.integers(4, 24), top=st.integers(1, 3))
def test_any_field_on_any_octree_gives_a_closed_manifold(seed, side, top):
    noise = torch.randn(1, 1, side, side, side, generator=torch.Generator().manual_seed(seed)) + 0.3
    logits = logits_of(lambda xyz: grid_sample(noise, xyz[None, None, None] / 14, align_corners=False).flatten() - 0.1)
    seeds = torch.cartesian_prod(*[torch.arange(-14.0, 15, 2)] * 3)
    mesh = as_mesh(extract_surface(logits, seeds, octree=random_octree(seed, top)))
    assert_closed_manifold(mesh)
    assert mesh.volume > 0


@settings(max_examples=6)
@given(st.integers(0, 2**31))
def test_one_seed_gives_a_whole_sphere_of_mixed_triangles(seed):
    logits = logits_of(lambda xyz: (25 - xyz.norm(dim=1)) / 4)
    surface = extract_surface(logits, on_sphere(25)[:5], levels=3, octree=random_octree(seed))
    assert as_mesh(surface).euler_number == 2 and surface.origins.sizes.unique().tolist() == [1, 2, 4]
    assert (surface.vertices.norm(dim=1) - 25).abs().max() < 0.05
    assert as_mesh(surface).volume == pytest.approx(4 / 3 * np.pi * 25**3, rel=0.01)


def test_the_back_of_a_board_goes_if_its_front_alone_was_seen():
    board = logits_of(
        lambda xyz: torch.minimum(0.6 - xyz[:, 2].abs(), 12 - xyz[:, :2].norm(dim=1)), lambda xyz: 0 * xyz[:, 0]
    )

    def decode(xyz):
        return torch.cat([board(xyz), torch.tensor([0, 0, 9.0]).expand(len(xyz), 3)], dim=1)

    mesh = as_mesh(Finish()(Field(Grid(torch.zeros(3).double(), 1.0), torch.tensor([[0, 0, 0.6]]), decode)))
    assert mesh.face_normals[:, 2].min() > -0.5 and mesh.area == pytest.approx(np.pi * 12**2, rel=0.1)


def test_a_torus_agrees_with_scikit_image():
    def depth(xyz):
        return 3.2 - torch.hypot(xyz[:, :2].norm(dim=1) - 9, xyz[:, 2])

    nodes = torch.cartesian_prod(*[torch.arange(-15.5, 16)] * 3)
    theirs = Trimesh(*marching_cubes(depth(nodes).view(32, 32, 32).numpy(), 0)[:2])
    ours = as_mesh(extract_surface(logits_of(depth), nodes, refinements=0))
    assert (len(ours.faces), ours.euler_number) == (len(theirs.faces), 0)
    assert ours.area == pytest.approx(theirs.area, rel=0.005)


def test_refinement_keeps_a_board_that_lies_between_the_nodes():
    logits = logits_of(lambda xyz: torch.minimum(0.2 - (xyz[:, 2] - 0.15).abs(), 10 - xyz[:, :2].norm(dim=1)))
    assert len(extract_surface(logits, torch.zeros(1, 3), refinements=0).faces) == 0
    board = as_mesh(extract_surface(logits, torch.zeros(1, 3)))
    assert_closed_manifold(board)
    assert board.volume == pytest.approx(0.4 * np.pi * 10**2, rel=0.1)


def test_work_follows_the_surface_and_not_the_bounding_box():
    def queries_for(gap):
        asked, shift = [], torch.tensor([gap, gap, gap])

        def depth(xyz):
            asked.append(len(xyz))
            return 6 - torch.minimum(xyz.norm(dim=1), (xyz - shift).norm(dim=1))

        extract_surface(logits_of(depth), torch.cat([on_sphere(6), on_sphere(6) + shift]))
        return sum(asked)

    assert queries_for(5000.0) < 1.1 * queries_for(20.0)


def endless_floor():
    """Solid below z = 0 without end, seen within 15 voxels of the origin."""
    points = torch.cartesian_prod(torch.arange(-10.0, 10), torch.arange(-10.0, 10), torch.zeros(1))
    return field_of(points, lambda xyz: -xyz[:, 2], lambda xyz: 15 - xyz.norm(dim=1))


def test_the_sheet_ends_where_the_evidence_does():
    mesh = as_mesh(Finish()(endless_floor()))
    assert mesh.area == pytest.approx(np.pi * (15 - SEEN / 8) ** 2, rel=0.03)
    assert rim_length(mesh) < 1.03 * np.sqrt(4 * np.pi * mesh.area)  # as smooth as a circle
    assert mesh.face_normals[:, 2].min() > 0.99


def round_gap(radius):
    return lambda xyz: xyz[:, :2].norm(dim=1) - radius


def square_gap(half):
    return lambda xyz: xyz[:, :2].abs().amax(1) - half


@pytest.mark.parametrize(
    ("gap", "fill", "hole"),
    [
        (square_gap(4), False, 0),
        (round_gap(20), False, np.pi * (20 + SEEN / 8) ** 2),
        (square_gap(15), False, (30 + SEEN / 4) ** 2),
        (square_gap(15), True, 0),
    ],
    ids=["small gap", "round window", "window", "window, filled"],
)
def test_which_holes_are_closed(gap, fill, hole):
    points = torch.cartesian_prod(torch.arange(-30.0, 30), torch.arange(-30.0, 30), torch.zeros(1))
    field = field_of(points, lambda xyz: -xyz[:, 2], lambda xyz: gap(xyz).minimum(30 - xyz.norm(dim=1)))
    mesh = as_mesh(Finish(fill=fill)(field))
    assert mesh.euler_number == 1 - bool(hole) and mesh.is_winding_consistent and mesh.face_normals[:, 2].min() > 0.99
    margin = (BOLDLY_SEEN if fill else SEEN) / 8
    # Smoothing only ever moves a rim outwards: here by a seventh of a voxel, along 320 of them.
    assert mesh.area == pytest.approx(np.pi * (30 - margin) ** 2 - hole, rel=0.025, abs=46)


def rippled(depth, seed):
    """The surface of a depth function, with its vertices about 0.04 voxels off in waves a few voxels long."""
    waves = 0.6 * torch.randn(3, 32, generator=torch.Generator().manual_seed(seed))
    seeds = torch.cartesian_prod(*[torch.arange(-24.0, 25, 2)] * 3)
    return extract_surface(logits_of(lambda xyz: depth(xyz) + 0.01 * (xyz @ waves + waves[0] * 99).sin().sum(1)), seeds)


@settings(max_examples=6)
@given(st.integers(0, 2**31))
def test_flattening_takes_the_ripple_off_a_box_and_keeps_its_relief(seed):
    turn = torch.from_numpy(Rotation.random(random_state=seed).as_matrix()).float()

    def box(xyz, half):
        return (torch.tensor(half) - (xyz @ turn).abs()).amin(1)

    def depth(xyz):  # two of its sides carry a picture that stands half a voxel proud
        return box(xyz, (20, 20, 20)).maximum(box(xyz, (20.5, 8, 8)))

    surface = rippled(depth, seed)
    before, after = depth(surface.vertices).abs(), depth(flattened(surface, torch.empty(0, 3)).vertices).abs()
    assert after.median() < 0.4 * before.median() and after.quantile(0.99) < 0.25


@pytest.mark.parametrize("radius", [3, 10, 22])
def test_flattening_leaves_a_ball_round(radius):
    surface = extract_surface(logits_of(lambda xyz: radius - xyz.norm(dim=1)), on_sphere(radius))
    assert (flattened(surface, torch.empty(0, 3)).vertices.norm(dim=1) - radius).abs().mean() < 0.04


@pytest.mark.parametrize("seed", range(3))
def test_the_points_place_a_wall_that_the_field_has_a_little_off(seed):
    rng = torch.Generator().manual_seed(seed)
    points = 60 * torch.rand(20_000, 3, generator=rng) - 30
    points[:, 0] = (20 + seed + 0.4 * torch.randn(20_000, generator=rng)) * points[:, 0].sign()
    surface = rippled(lambda xyz: (torch.tensor([20.08 + seed, 30, 30]) - xyz.abs()).amin(1), seed)
    walls = flattened(surface, points).vertices[surface.vertices[:, 1:].abs().amax(1) < 25]
    assert (walls[:, 0].abs() - 20 - seed).abs().mean() < 0.025


def test_a_bowed_wall_is_not_made_flat():
    def depth(xyz):
        return (20 + 0.5 * torch.cos(xyz.roll(1, 1) / 8) - xyz.abs()).amin(1)

    assert depth(flattened(rippled(depth, 0), torch.empty(0, 3)).vertices).abs().median() < 0.05


@settings(max_examples=10)
@given(st.integers(0, 2**31), st.integers(-4, 4), st.integers(-4, 4), st.integers(0, 2))
def test_tiles_whose_fields_and_octrees_differ_weld_into_a_closed_manifold(seed, x, y, top):
    rng, far = torch.Generator().manual_seed(seed), 99
    shared = torch.randn(1, 1, 8, 8, 8, generator=rng)
    seams = Seams(
        torch.tensor([[(-far,) * 3, (x, far, far)], [(x, -far, -far), (far, y, far)], [(x, y, -far), (far,) * 3]])
    )
    seeds, weld = torch.cartesian_prod(*[torch.arange(-8.0, 9)] * 3), Weld()
    for tile in range(3):
        noise = shared + 0.3 * torch.randn(shared.shape, generator=rng)

        def depth(xyz, noise=noise):
            return grid_sample(noise, xyz[None, None, None] / 6, align_corners=False).flatten() - 0.1

        seam = seams.shared(tile, random_octree(seed + tile, top))
        weld.add(*seams.own_part(tile, extract_surface(logits_of(depth), seeds, seam=seam)))
    assert_closed_manifold(as_mesh(weld.surface))


def test_a_solid_ends_a_wall_behind_the_sheet():
    mesh = as_mesh(Finish(watertight=True)(endless_floor()))
    assert_closed_manifold(mesh)
    assert mesh.bounds[:, 2] == pytest.approx([-WALL, 0], abs=0.05)


@pytest.mark.parametrize(("sign", "inner", "outer"), [(1, 15, 15 + WALL), (-1, 0, 15)], ids=["room", "object"])
def test_a_sealed_room_gets_an_outside_and_an_object_gets_no_cavity(sign, inner, outer):
    field = field_of(
        on_sphere(15), lambda xyz: sign * (xyz.norm(dim=1) - 15), lambda xyz: 1 - (xyz.norm(dim=1) - 15).abs()
    )
    mesh = as_mesh(Finish(watertight=True)(field))
    assert_closed_manifold(mesh)
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * (outer**3 - inner**3), rel=0.03)


@pytest.mark.parametrize("watertight", [False, True])
def test_a_tile_without_surface_adds_nothing(watertight):
    seams, weld = Seams(torch.tensor([[(-99,) * 3, (99,) * 3]])), Weld()
    air = field_of(torch.zeros(1, 3), lambda xyz: -torch.ones(len(xyz)))
    weld.add(*seams.own_part(0, Finish(watertight).open(air, seams.shared(0, air.octree))))
    assert len(weld.surface.faces) == len(Finish(watertight).fillings(weld.surface).faces) == 0
