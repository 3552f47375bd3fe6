"""Degrees, mixed units, and coordinates that have lost their precision."""

import laspy
import numpy as np
import pyproj
import pytest
import trimesh
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from scipy.spatial import KDTree

from sparse_convonet import Cloud, InputError, load_model, read_cloud, write_mesh
from sparse_convonet.io import MESH_SUFFIXES, in_lengths, read_mesh
from sparse_convonet.reconstruction import encode_scan, mesh_field, occupancy_grid

PLACE, FAR = np.array([4.35, 50.85, 20]), np.array([665171, 5648340, 233])
GEOD = pyproj.Geod(ellps="WGS84")
DEGREES = np.array([*(GEOD.inv(*PLACE[:2], *PLACE[:2] + step)[2] * 1e4 for step in 1e-4 * np.eye(2)), 1])
FOOT, SURVEY_FOOT = 0.3048, 1200 / 3937


def las(folder, points, records=(), extended=(), **fields):
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.scales, header.offsets = np.ptp(points, axis=0) / 1e6, points.min(axis=0)
    data = laspy.LasData(header)
    data.xyz = points
    for name, values in fields.items():
        data[name] = values
    data.vlrs.extend(records)
    data.evlrs = VLRList(extended)
    data.write(folder / "a.las")
    return read_cloud(folder / "a.las")


def wkt(system, version="WKT1_GDAL"):
    return WktCoordinateSystemVlr(pyproj.CRS(system).to_wkt(version))


def geokeys(keys):
    entries = [[1, 1, 0, len(keys)], *([key, 0, 1, value] for key, value in keys.items())]
    return laspy.VLR("LASF_Projection", 34735, record_data=np.array(entries, "<u2").tobytes())


@pytest.mark.parametrize(
    ("record", "units"),
    [
        (wkt("EPSG:4326"), DEGREES),
        (wkt("EPSG:4979", "WKT2_2019"), DEGREES),
        (wkt("EPSG:4269+6360"), DEGREES * (1, 1, SURVEY_FOOT)),
        (wkt("EPSG:26910+8228"), (1, 1, FOOT)),
        (wkt("EPSG:2263+5703"), (SURVEY_FOOT, SURVEY_FOOT, 1)),
        (wkt("EPSG:2263+6360"), None),
        (wkt("EPSG:2263"), None),
        (wkt("EPSG:4978"), None),
        (WktCoordinateSystemVlr("unknown"), None),
        (geokeys({1024: 2, 2048: 4326}), DEGREES),
        (geokeys({1024: 2, 2048: 32767, 4099: 9002}), DEGREES * (1, 1, FOOT)),
        (geokeys({1024: 1, 2048: 4326, 3072: 32767, 3076: 9001}), None),
        (geokeys({1024: 1, 3072: 2263, 4096: 5703}), (SURVEY_FOOT, SURVEY_FOOT, 1)),
        (geokeys({1024: 1, 3072: 2263, 4096: 5703, 4099: 9003}), None),
        (geokeys({1024: 1, 3072: 26910, 4099: 9002}), (1, 1, FOOT)),
    ],
)
def test_las_states_its_units(tmp_path, record, units):
    points = PLACE + 1e-4 * np.eye(3)
    for cloud in (las(tmp_path, points, [record]), las(tmp_path, points, extended=[record])):
        np.testing.assert_allclose(cloud.points, points, rtol=0, atol=1e-9)
        assert cloud.units is None if units is None else cloud.units == pytest.approx(units, rel=0.005)


@pytest.mark.parametrize(
    ("record", "metres"),
    [
        (wkt("EPSG:2263"), SURVEY_FOOT),
        (wkt("EPSG:2263+8228"), SURVEY_FOOT),
        (wkt("EPSG:26910"), 1),
        (wkt("EPSG:2263+5703"), None),
        (geokeys({1024: 1, 3072: 32767, 3076: 9002}), FOOT),
        (WktCoordinateSystemVlr("unknown"), None),
    ],
)
def test_las_states_the_unit_that_its_axes_share(tmp_path, record, metres):
    cloud = las(tmp_path, FAR + np.eye(3), [record])
    assert cloud.metres == cloud.merge([cloud[:1], cloud[1:]]).metres == (metres and pytest.approx(metres, rel=1e-9))


def test_a_projected_scan_under_its_old_label_is_left_alone(tmp_path):
    assert las(tmp_path, FAR + np.eye(3), [wkt("EPSG:4326")]).units is None


def test_a_grid_takes_its_units_from_the_prj_beside_it(tmp_path):
    (tmp_path / "a.asc").write_text("ncols 2\nnrows 1\nxllcenter 4.35\nyllcenter 50.85\ncellsize 1e-5\n1 2")
    (tmp_path / "a.prj").write_text(pyproj.CRS("EPSG:4326").to_wkt("WKT1_ESRI"))
    assert read_cloud(tmp_path / "a.asc").units == pytest.approx(DEGREES, rel=0.005)


def test_las_drops_what_is_withheld_or_noise(tmp_path):
    points = np.arange(15.0).reshape(5, 3)
    cloud = las(tmp_path, points, classification=[2, 7, 18, 2, 6], withheld=[0, 0, 0, 1, 0], red=257 * np.arange(1, 6))
    np.testing.assert_allclose(cloud.points, points[[0, 4]], atol=1e-4)
    assert cloud.colours[:, 0].tolist() == [1, 5]
    with pytest.raises(InputError, match="withheld or classed as noise"):
        las(tmp_path, points, classification=[7] * 5)


def test_a_room_in_degrees_is_meshed_in_metres_and_returned_in_degrees(tmp_path, room):
    points = room.points[:8000]
    cloud = las(tmp_path, PLACE + points / DEGREES, [wkt("EPSG:4326")], red=65535 * (points[:, 0] > 1.8))
    field = encode_scan(cloud)
    mesh = mesh_field(field, cloud)
    vertices = (mesh.vertices - PLACE) * DEGREES
    assert np.median(KDTree(room.surface).query(vertices)[0]) < 0.025
    assert np.mean((mesh.visual.vertex_colors[:, 0] == 255) == (vertices[:, 0] > 1.8)) > 0.95

    cupboard, air = PLACE + np.array([(1, 2, 0.8), (2.8, 2.2, 0.8)]) / DEGREES
    assert load_model().encode(cloud).occupancy(cupboard) > 0.5 > field.occupancy(air)
    grid = occupancy_grid(field, mesh, spacing=0.1)
    solid, free = (
        grid.probabilities[*np.rint((at - grid.origin) / grid.spacing).astype(int)] for at in (cupboard, air)
    )
    assert solid > 0.5 > free and grid.spacing * DEGREES == pytest.approx([0.1] * 3, rel=0.005)


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
def test_a_mesh_in_degrees_keeps_its_millimetres(tmp_path, suffix):
    mesh = trimesh.creation.icosphere(1, 2)
    mesh.vertices = PLACE + mesh.vertices / DEGREES
    write_mesh(mesh, tmp_path / f"a{suffix}", up="y")
    assert abs((read_mesh(tmp_path / f"a{suffix}").triangles - mesh.triangles) * DEGREES).max() < 1e-4


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
def test_degrees_that_nothing_states_are_named(room, order):
    with pytest.raises(InputError, match="degrees"):
        encode_scan((PLACE + room.points / DEGREES)[:, order])


@pytest.mark.parametrize("offset", [FAR, (4.1e6, 0.6e6, 4.8e6)], ids=["UTM", "ECEF"])
@pytest.mark.parametrize("decimals", [3, 9])
def test_rounding_by_single_precision_is_named(room, offset, decimals):
    rounded = (room.points + offset).astype(np.float32).astype(float).round(decimals)
    with pytest.raises(InputError, match=r"single precision .* steps of 0\.5"):
        encode_scan(rounded)
    assert in_lengths(Cloud(rounded), voxel_size=0.5).points is rounded


def test_sound_coordinates_pass(room):
    rng, cells = np.random.default_rng(0), np.indices((200, 200, 1)).reshape(3, -1).T
    angles = rng.uniform(0, 7, 5000)
    for points in [
        room.points + FAR,
        (room.points + 3000).astype(np.float32),
        np.tile(room.points[:5000] + 3000, (12, 1)).astype(np.float32),
        (FAR + cells / 2).astype(np.float32),  # a terrain model whose cells are the steps
        (FAR + rng.random((40_000, 3)) * (200, 200, 1)).astype(np.float32),  # aerial, with a point to a square metre
        np.column_stack([12 + np.cos(angles) / 10, 30 + np.sin(angles) / 10, rng.uniform(0, 8, 5000)]),  # a lamp post
    ]:
        assert in_lengths(cloud := Cloud(points.astype(float))) is cloud


def test_z_is_up_in_las_unless_it_is_geocentric(tmp_path, room):
    assert las(tmp_path, room.points[:99] + FAR).up == "z"
    assert las(tmp_path, room.points[:99] + np.array([4_023_000, 306_000, 4_923_000])).up is None
