"""Unit-cube scenes, their files, and containment in meshes."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sparse_convonet import InputError
from sparse_convonet.cli.make_rooms import make_rooms
from sparse_convonet.data import CubeScene, CubeStream, DataConfig, GeneratedScenes, Recipe, StoredScenes, write_dataset
from sparse_convonet.data.containment import inside_any, inside_closed
from sparse_convonet.data.unit_cube import files
from sparse_convonet.data.unit_cube.examples import observe
from sparse_convonet.data.unit_cube.furniture import Furniture
from sparse_convonet.io import Cloud
from sparse_convonet.models.sparse.in_unit_cube import SparseCubeConfig
from sparse_convonet.training import Config

SMALL = Recipe(points=3000, queries=30_000)
RNG = np.random.default_rng(0)


@given(st.integers(0, 2**31))
def test_containment_in_a_turned_box_is_exact(seed):
    rng = np.random.default_rng(seed)
    size, turn = rng.uniform(0.01, 2, 3), Rotation.random(rng=rng).as_matrix()
    points = rng.uniform(-1, 1, (500, 3)) * size
    found = inside_closed(trimesh.creation.box(size).subdivide().triangles @ turn, points @ turn)
    assert np.array_equal(found, (np.abs(points) < size / 2).all(1))


def test_lines_through_edges_and_vertices_cross_once():
    points = np.stack(np.meshgrid([-0.25, 0, 0.25], [-0.25, 0, 0.25], [-1, 0.1, 1]), axis=-1).reshape(-1, 3)
    assert np.array_equal(inside_closed(trimesh.creation.box().subdivide().triangles, points), points[:, 2] == 0.1)


@pytest.mark.parametrize("flaw", ["no bottom", "flipped", "doubled", "overlapping"])
def test_flawed_meshes_still_have_an_inside(flaw):
    box, points = trimesh.creation.box(), RNG.uniform(-0.8, 0.8, (4000, 3))
    triangles = {
        "no bottom": box.triangles[box.face_normals[:, 1] > -0.5],
        "flipped": np.concatenate([box.triangles[:5, ::-1], box.triangles[5:]]),
        "doubled": np.concatenate([box.triangles, box.triangles[:, ::-1]]),
        "overlapping": np.concatenate([box.triangles, box.triangles * 0.8]),
    }[flaw]
    assert np.mean(inside_any(triangles, points) == (np.abs(points) < 0.5).all(1)) > 0.98


def test_rooms_have_the_published_layout_and_proportions(tmp_path):
    make_rooms(["points=3000", "queries=100000"], tmp_path, count=5, files=2)
    (folder,) = files.list_scenes(tmp_path, "test")
    assert sorted(path.name for path in tmp_path.glob("rooms_*")) == ["rooms_04", "rooms_05", "rooms_06"]
    cloud, iou = np.load(folder / "pointcloud/pointcloud_01.npz"), np.load(folder / "points_iou/points_iou_01.npz")
    assert (cloud["points"].dtype, cloud["normals"].shape, iou["occupancies"].shape) == ("f2", (3000, 3), (12_500,))
    low, high = cloud["points"].min(0), cloud["points"].max(0)
    assert low[1] == pytest.approx(-0.49, abs=1e-3) and (high - low).max() == pytest.approx(1, abs=0.03)
    occupied, queries = np.unpackbits(iou["occupancies"]) > 0, iou["points"]
    over_floor = ((queries > low) & (queries < high))[:, ::2].all(1)
    assert occupied[over_floor & (np.abs(queries[:, 1] + 0.495) < 0.004)].all()
    assert not occupied[queries[:, 1] < -0.501].any()


def test_an_open_mesh_makes_an_object_with_true_labels_and_voxels(tmp_path):
    box = trimesh.creation.box((2, 0.5, 1))
    box.update_faces(np.arange(12) > 0)
    (tmp_path / "mine").mkdir()
    box.apply_translation((5, 5, 5)).export(tmp_path / "mine/box.OBJ", "obj")
    write_dataset(tmp_path / "set", GeneratedScenes("objects", SMALL, tmp_path / "mine", up="z"), {"train": 1})
    scene, half = StoredScenes(tmp_path / "set", "train").load(0, RNG, voxels=True), np.array([0.5, 0.25, 0.125])
    assert np.mean(scene.occupied == (np.abs(scene.queries) < half).all(1)) > 0.995
    assert np.mean((scene.surface.points * scene.surface.normals).sum(1) > 0) > 0.99
    assert np.ptp(np.argwhere(scene.voxels), axis=0) + 1 == pytest.approx(64 * half, abs=2)


def test_built_in_surfaces_part_solid_from_air():
    piece = GeneratedScenes("objects", SMALL).furniture.pick(np.random.default_rng(3))
    points, step = piece.surface.points, 0.002 * piece.surface.normals
    assert piece.contains(points - step).mean() > 0.97 and piece.contains(points + step).mean() < 0.03


def test_a_stopped_data_set_is_finished_and_another_is_not_overwritten(tmp_path):
    def stop(share):
        raise KeyboardInterrupt

    scenes, counts = GeneratedScenes("objects", SMALL), {"train": 2}
    with pytest.raises(KeyboardInterrupt):
        write_dataset(tmp_path, scenes, counts, report=stop)
    with pytest.raises(InputError, match="not a data set"):
        StoredScenes(tmp_path, "train")
    write_dataset(tmp_path, scenes, counts)
    assert len(StoredScenes(tmp_path, "train")) == 2
    with pytest.raises(InputError, match="other scenes"):
        write_dataset(tmp_path, scenes, counts, seed=1)


def test_files_as_others_write_them_are_read_and_bad_ones_named(tmp_path):
    folder, points = tmp_path / "03001627/abc", RNG.uniform(-0.5, 0.5, (1001, 3))
    folder.mkdir(parents=True)
    (folder.parent / "val.lst").write_bytes(b"\xef\xbb\xbfabc\r\n\r\n")
    np.savez(folder / "pointcloud.npz", points=points, normals=points, loc=np.zeros(3), scale=1)
    for occupancies in (np.packbits(points[:, 0] > 0), points[:, 0] > 0):
        np.savez_compressed(folder / "points.npz", points=points.astype("f2"), occupancies=occupancies)
        for root in (tmp_path, folder.parent):
            assert np.array_equal(StoredScenes(root, "val").load(0, RNG).occupied, points[:, 0] > 0)
    for occupancies, message in [(np.ones(7), "one occupancy for each"), (np.array([{}]), "not an npz file with")]:
        np.savez(folder / "points.npz", points=points, occupancies=occupancies)
        with pytest.raises(InputError, match=message):
            StoredScenes(tmp_path, "val").load(0, RNG)
    with pytest.raises(InputError, match="holds objects"):
        CubeStream(DataConfig(source=str(tmp_path)), Config.load("dense_grid32").model, (0,), "val")


def test_rooms_as_the_references_script_writes_them(tmp_path, caplog):
    """Its test list ends one past the last room, and a room's samples come object by object."""
    points = RNG.uniform(-0.4, 0.4, (90_000, 3))
    points = points[points[:, 0].argsort()]
    room = CubeScene(Cloud(points, points), points, points[:, 1] < 0)
    files.write_scene(tmp_path / "rooms_04/00000999", room)
    (tmp_path / "rooms_04/test.lst").write_text("00000999\n00001000")
    (tmp_path / "rooms_04/val.lst").write_text("00000750")
    config, model = DataConfig(source=str(tmp_path), batch_size=1, crop_voxels=10**6), SparseCubeConfig()
    stream = CubeStream(config, model, (0,), "test")
    assert len(stream.scenes) == 1 and "1 of the 2 scenes" in caplog.text and "00001000" in caplog.text
    surface = model.grid.to_world(stream.batches(range(1))[0].crops[0].surface.xyz).numpy()
    assert np.ptp(surface, axis=0) == pytest.approx([0.8] * 3, abs=0.01)
    with pytest.raises(InputError, match="not there"):
        StoredScenes(tmp_path, "val")


def test_no_mesh_is_in_two_splits(tmp_path):
    (tmp_path / "mine").mkdir()
    for tenths in range(2, 7):
        trimesh.creation.box((1, tenths / 10, 1)).export(tmp_path / f"mine/{tenths}.stl")
    scenes = GeneratedScenes("objects", Recipe(points=1000, queries=1000), tmp_path / "mine")
    write_dataset(tmp_path / "set", scenes, {"train": 8, "val": 3, "test": 3})

    def heights(split):
        folders = files.list_scenes(tmp_path / "set", split)
        return {round(10 * np.ptp(files.read_scene(folder, RNG).surface.points[:, 1])) for folder in folders}

    found = [*heights("train"), *heights("val"), *heights("test")]
    assert len(set(found)) == len(found) > 3


def test_a_partial_cloud_lacks_one_end():
    scene = GeneratedScenes("objects", SMALL).make((0,), 0)
    whole = np.ptp(scene.surface.points, axis=0)
    kept = np.array([np.ptp(observe(RNG, scene, "partial", 3000, 0).points, axis=0) / whole for _ in range(30)])
    assert 0.6 < np.median(kept.min(1)) < 0.92


@pytest.mark.parametrize(("height", "inner_area"), [(0.5, 2 * (0.8 * 0.6 + 0.8 * 0.3 + 0.6 * 0.3)), (0.15, 0)])
def test_a_hollowed_box_is_the_difference_of_two(tmp_path, height, inner_area):
    box, rng = trimesh.creation.box((1, height, 0.8)), np.random.default_rng(0)
    box.export(tmp_path / "box.ply")
    shell = Furniture(tmp_path, "y", 20_000).pick(rng).hollowed(rng, 0.1)
    places = rng.uniform(-0.6, 0.6, (5000, 3))
    depths = (box.extents / 2 - abs(places)).min(1)
    assert np.mean(shell.contains(places) == ((depths > 0) & (depths < 0.1))) > 0.998
    assert shell.area == pytest.approx(box.area + inner_area, rel=0.02)
    inwards = (shell.surface.points * shell.surface.normals).sum(1) < 0
    assert inwards[:2000].mean() == pytest.approx(inner_area / shell.area, abs=0.03)
