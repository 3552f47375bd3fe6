"""No mesh intersects itself, as CGAL's exact test sees it; solids have no stray shells; simplifying keeps both so."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from test_meshing import as_mesh, assert_closed_manifold, field_of, logits_of, on_sphere, random_octree, rim_length
from torch.nn.functional import grid_sample

from sparse_convonet import Cloud, InputError, reconstruct
from sparse_convonet.meshing import Finish, Surface, extract_surface, simplify, sound_shells, untangled
from sparse_convonet.meshing.hierarchy import Hierarchy
from sparse_convonet.meshing.intersections import all_intersections
from sparse_convonet.tiling.seams import Seams, Weld

cgal = pytest.importorskip("igl.copyleft.cgal")
seeds = st.integers(0, 2**31)


def exact_pairs(surface):
    vertices, faces = surface.vertices.double().numpy(), surface.faces.numpy()
    return {*map(frozenset, cgal.remesh_self_intersections(vertices, faces, detect_only=True)[2].tolist())}


def our_pairs(surface):
    tree = Hierarchy.of(surface.vertices.numpy(), surface.faces.numpy())
    return {*map(frozenset, tree.rows[all_intersections(tree)].tolist())}


def surface_of(*meshes, seen=1.0):
    mesh = trimesh.util.concatenate(meshes)
    seen = torch.tensor(np.repeat(np.broadcast_to(seen, len(meshes)), [len(each.vertices) for each in meshes]))
    return Surface(torch.tensor(mesh.vertices).float(), torch.tensor(mesh.faces), seen.float())


def foam(seed, radius, octree=None, seam=None):
    """The surface of noise that is finer than the lattice."""
    noise = torch.randn(1, 1, 12, 12, 12, generator=torch.Generator().manual_seed(seed))
    logits = logits_of(
        lambda xyz: grid_sample(noise, xyz[None, None, None] / radius, align_corners=False).ravel() - 0.1
    )
    places = torch.cartesian_prod(*[torch.arange(-radius, radius + 1.0)] * 3)
    return extract_surface(logits, places, octree=octree, seam=seam)


def shaken(surface, seed, by):
    steps = torch.randn(surface.vertices.shape, generator=torch.Generator().manual_seed(seed))
    return replace(surface, vertices=surface.vertices + by * steps)


@given(seeds, st.sampled_from([0.3, 1, 3]), st.booleans(), st.integers(1, 80))
def test_intersections_are_those_of_an_exact_test(seed, by, flat, count):
    ball = shaken(surface_of(trimesh.creation.icosphere(1, 4)), seed, by)
    ball = replace(ball, vertices=100 * ball.vertices * torch.tensor([1, 1, 1.0 - flat]), faces=ball.faces[:count])
    ours, exact = our_pairs(ball), exact_pairs(ball)
    assert exact <= ours and len(ours) <= len(exact) + 2


@settings(max_examples=12)
@given(seeds, st.integers(0, 2))
def test_faces_at_home_never_intersect(seed, top):
    surface = foam(seed, 4 + 4 * top, random_octree(seed, top))
    assert not our_pairs(replace(surface, vertices=surface.homes))


@settings(max_examples=4)
@given(seeds, st.integers(0, 1))
def test_an_untangled_mesh_can_be_turned_and_rounded(seed, top):
    tangled = shaken(foam(seed, 3, random_octree(seed, top)), seed, 0.15)
    surface = untangled(tangled)
    world = 0.02 * Rotation.random(random_state=seed).apply(surface.vertices.numpy()) + 10
    assert our_pairs(tangled) and not exact_pairs(replace(surface, vertices=torch.from_numpy(world).float()))
    assert torch.equal(surface.faces, tangled.faces)


def test_a_mesh_without_intersections_is_left_alone():
    ball = extract_surface(logits_of(lambda xyz: 5.2 - xyz.norm(dim=1)), on_sphere(5.2))
    assert torch.equal(untangled(ball).vertices, ball.vertices)


@settings(max_examples=4)
@given(seeds)
def test_tiles_that_place_their_shared_vertices_differently_do_not_intersect(seed):
    seams, weld = Seams(torch.tensor([[(-99,) * 3, (0, 99, 99)], [(0, -99, -99), (99,) * 3]])), Weld()
    for tile in range(2):
        surface = foam(seed, 3, seam=seams.shared(tile, random_octree(seed, 0)))
        weld.add(*seams.own_part(tile, shaken(surface, seed + tile, 0.15)))
    assume(our_pairs(weld.surface))
    weld.untangle_seams()
    assert not exact_pairs(weld.surface)


def test_a_hole_that_no_fan_fits_is_still_closed():
    def seen(xyz):  # a floor with a square hole, into which a tongue reaches
        x, y = xyz[:, 0], xyz[:, 1]
        hole = (xyz[:, :2].abs().amax(1) - 9).maximum((1.6 - (y - 5).abs()).minimum(-3 - x))
        return 4 * hole.minimum(15 - xyz[:, :2].abs().amax(1))

    fanned = Finish()(field_of(torch.tensor([[12.0, 0, 0]]), lambda xyz: -xyz[:, 2], seen))
    mesh = as_mesh(surface := untangled(fanned))
    assert our_pairs(fanned) and not exact_pairs(surface)
    assert mesh.euler_number == 1 and mesh.is_winding_consistent and mesh.face_normals[:, 2].min() > 0.99


def shell(radius, at=0, cavity=False):
    ball = trimesh.creation.icosphere(1, radius).apply_translation((at, 0, 0))
    return trimesh.Trimesh(ball.vertices, ball.faces[:, ::-1] if cavity else ball.faces, process=False)


@pytest.mark.parametrize(
    ("shells", "seen", "kept"),
    [
        ([shell(30), shell(2, 50), shell(5, 70), shell(9, 99)], [1, 1, 1, -1], [1, 0, 1, 0]),
        ([shell(50), shell(20, -25, True), shell(5, 0, True), shell(12, 25, True)], [1, -1, 1, 1], [1, 0, 0, 1]),
        ([shell(7), shell(3, 0, True)], [-1, 1], [1, 1]),
        ([shell(30), shell(20, 0, True), shell(5)], [-1, -1, 1], [1, 1, 1]),
        ([shell(1)], [1], [1]),
    ],
    ids=["crumbs", "cavities", "a tiny sealed room", "a thing in an unseen room", "a tiny object"],
)
def test_which_shells_a_solid_keeps(shells, seen, kept):
    weld, solid = Weld(), surface_of(*shells, seen=seen)
    weld.extend(solid)
    weld.keep(sound_shells(solid, 1))
    expected = surface_of(*(each for each, keep in zip(shells, kept, strict=True) if keep))
    assert torch.equal(weld.surface.vertices, expected.vertices) and torch.equal(weld.surface.faces, expected.faces)


@settings(max_examples=5)
@given(seeds)
def test_a_simplified_solid_keeps_its_bodies_and_handles(seed):
    solid = untangled(foam(seed, 4))
    before, after = as_mesh(solid), as_mesh(fewer := simplify(solid, len(solid.faces) // 2))
    assert_closed_manifold(after)
    assert (after.body_count, after.euler_number) == (before.body_count, before.euler_number)
    assert len(solid.faces) // 2 - 2 <= len(fewer.faces) <= len(solid.faces) // 2 and not exact_pairs(fewer)


def test_the_two_sides_of_a_thin_shell_stay_apart():
    outer, inner = trimesh.creation.icosphere(3, 20), trimesh.creation.icosphere(3, 19.8)
    inner.apply_transform(trimesh.transformations.rotation_matrix(1, (1, 2, 3))).invert()
    fewer = simplify(surface_of(outer, inner), 1000)
    assert as_mesh(fewer).body_count == 2 and as_mesh(fewer).is_volume and not exact_pairs(fewer)


@pytest.mark.parametrize("far", [0, 20_000])
def test_a_box_simplifies_to_its_corners(far):
    box = trimesh.creation.box((30, 20, 10)).subdivide().subdivide().subdivide().apply_translation((far, far, 0))
    mesh = as_mesh(simplify(surface_of(box), 12))
    assert mesh.bounds == pytest.approx(box.bounds, abs=0.01) and mesh.volume == pytest.approx(6000, rel=0.002)


def test_a_simplified_sheet_keeps_its_outline_and_its_window():
    def seen(xyz):
        return (xyz[:, :2].norm(dim=1) - 12).minimum(20 - xyz[:, :2].abs().amax(1))

    sheet = untangled(Finish()(field_of(torch.tensor([[15.0, 0, 0]]), lambda xyz: -xyz[:, 2], seen)))
    before, after = as_mesh(sheet), as_mesh(simplify(sheet, 60))
    assert after.euler_number == before.euler_number == 0 and after.face_normals[:, 2].min() > 0.99
    assert (after.area, rim_length(after)) == pytest.approx((before.area, rim_length(before)), rel=0.01)


def test_knots_of_tiny_faces_do_not_stop_simplifying():
    logits = logits_of(lambda xyz: 8.5 - xyz.abs().sum(1) + 1e-4)  # through the nodes
    octahedron = untangled(extract_surface(logits, on_sphere(6), 0, 0))
    assert as_mesh(octahedron).edges_unique_length.min() < 0.004
    mesh = as_mesh(simplify(octahedron, 40))
    assert mesh.is_volume and mesh.volume == pytest.approx(as_mesh(octahedron).volume, rel=0.02)


def test_a_simplified_sheet_loses_its_pinholes():
    ball = trimesh.creation.icosphere(3, 20)
    ball.update_faces(np.arange(len(ball.faces)) % 64 != 3)
    mesh = as_mesh(fewer := simplify(surface_of(ball), 20))
    assert np.bincount(mesh.edges_unique_inverse).max() == 2 and mesh.is_winding_consistent and not exact_pairs(fewer)


def test_too_few_faces_for_the_bodies_are_refused():
    with pytest.raises(InputError, match=r"needs \d+ faces .* more than 10"):
        simplify(surface_of(shell(3), shell(3, 10), shell(3, 20)), 10)


def test_an_empty_room_is_hollow_and_a_ball_rests_on_its_floor(tmp_path):
    mujoco = pytest.importorskip("mujoco")
    size = np.array([4, 3, 2.5])
    points = trimesh.sample.sample_surface(trimesh.creation.box(bounds=[0 * size, size]), 6000, seed=0)[0]
    points += np.random.default_rng(0).normal(0, 0.005, points.shape)
    solid = reconstruct(Cloud(points, sensors=size / 2), watertight=True, faces=1000)
    inside, outside = sorted(solid.split(), key=lambda each: each.volume)
    assert inside.volume == pytest.approx(-size.prod(), rel=0.02) and outside.volume > size.prod()

    solid.export(tmp_path / "room.obj")
    recipe = re.search("```xml(.*?)```", (Path(__file__).parents[2] / "docs/solids.md").read_text("utf-8"), re.S)[1]
    (tmp_path / "room.xml").write_text(recipe)
    state = mujoco.MjData(world := mujoco.MjModel.from_xml_path(str(tmp_path / "room.xml")))
    mujoco.mj_step(world, state, 1000)
    assert state.qpos[2] == pytest.approx(0.1, abs=0.01) and abs(state.qvel[2]) < 0.001
