"""Scans written by each format's own library: whole, cut short and damaged."""

import struct
from functools import partial
from importlib.util import find_spec

import laspy
import numpy as np
import pypcd4
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement

from sparse_convonet.errors import InputError
from sparse_convonet.io import SCAN_SUFFIXES, describe, read_cloud

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-5, 5, (60, 3)).round(3)
NORMALS = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
COLOURS = RNG.integers(0, 256, (60, 3), np.uint8)
FAR = np.array([665171.0, 5648340.0, 233.0])


def write_ply(path, **options):
    columns = [POINTS[:, 0] * 2, *POINTS.T, *NORMALS.T, *COLOURS.T]
    records = np.rec.fromarrays(columns, names="intensity,x,y,z,nx,ny,nz,red,green,blue")
    PlyData([PlyElement.describe(records, "vertex")], **options).write(path)


def write_pcd(path, encoding):
    columns = [*POINTS.T, *NORMALS.T, COLOURS @ np.array([1 << 16, 1 << 8, 1])]
    names = ["x", "y", "z", "normal_x", "normal_y", "normal_z", "rgb"]
    pypcd4.PointCloud.from_points(columns, names, [np.float32] * 6 + [np.uint32]).save(path, pypcd4.Encoding(encoding))


def write_las(path, offset=(0, 0, 0)):
    las = laspy.create(point_format=2)
    las.header.scales, las.header.offsets = np.full(3, 0.001), np.array(offset, float)
    las.x, las.y, las.z = (POINTS + offset).T
    las.red, las.green, las.blue = COLOURS.T.astype(np.uint16) * 257
    las.write(path)


def write_e57(path, poses=({},)):
    names = ["cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue"]
    with pytest.importorskip("pye57").E57(str(path), "w") as file:
        for pose in poses:
            file.write_scan_raw(dict(zip(names, [*POINTS.T, *COLOURS.T], strict=True)), **pose)


def write_triangles(path):
    trimesh.Trimesh(POINTS, np.arange(60).reshape(-1, 3)).export(path)


SCANS = {
    "ascii.ply": partial(write_ply, text=True),
    "little.ply": partial(write_ply, byte_order="<"),
    "big.PLY": partial(write_ply, byte_order=">"),
    **{f"{name}.pcd": partial(write_pcd, encoding=name) for name in ("ascii", "binary", "binary_compressed")},
    "scan.las": write_las,
    "scan.laz": write_las,
    **({"scan.e57": write_e57} if find_spec("pye57") else {}),  # it has no wheel for Linux on ARM
    "scan.npy": lambda path: np.save(path, np.hstack([POINTS, COLOURS, NORMALS])),
    "scan.npz": lambda path: np.savez(path, points=POINTS, normals=NORMALS, colors=COLOURS / 255, scale=1.0),
    "scan.pts": lambda path: np.savetxt(path, np.hstack([POINTS, NORMALS, COLOURS]), "%g", header="60", comments=""),
}
WRITERS = SCANS | {f"mesh.{suffix}": write_triangles for suffix in ("ply", "off", "stl", "glb")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for name, write in WRITERS.items():
        write(folder / name)
    return folder


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_cloud(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and message.isprintable()
    return message.removeprefix(str(path))


@pytest.mark.parametrize("name", SCANS)
def test_reads_what_was_written(folder, name):
    cloud = read_cloud(folder / name)
    assert (cloud.points.dtype, cloud.colours.dtype) == (np.float64, np.uint8)
    np.testing.assert_allclose(cloud.points, POINTS, atol=1e-6)
    np.testing.assert_array_equal(cloud.colours, COLOURS)
    if name.endswith((".las", ".laz", ".e57")):
        assert cloud.normals is None
    else:
        assert cloud.normals.dtype == np.float32
        np.testing.assert_allclose(cloud.normals, NORMALS, atol=1e-6)


def test_georeferenced_las_keeps_its_millimetres(tmp_path):
    write_las(tmp_path / "far.laz", FAR)
    np.testing.assert_allclose(read_cloud(tmp_path / "far.laz").points - FAR, POINTS, atol=1e-6)


@pytest.mark.parametrize("count", ["records", "chunks"])
def test_laz_with_a_damaged_count(folder, tmp_path, count):
    data = bytearray((folder / "scan.laz").read_bytes())
    (table,) = struct.unpack_from("<q", data, *struct.unpack_from("<I", data, 96))
    struct.pack_into("<I", data, 100 if count == "records" else table + 4, 4_000_000_000)
    (tmp_path / "a.laz").write_bytes(data)
    refusal(tmp_path / "a.laz")


@pytest.mark.parametrize(
    ("name", "header", "rest"),
    [
        ("a.pcd", "FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nPOINTS 3\nDATA ascii", ""),
        ("a.ply", "element camera 1\nproperty float focal", "525"),
        ("a.ply", "element face 1\nproperty list uchar int vertex_indices", "3 0 1 2"),
    ],
)
def test_text_keeps_every_digit_of_a_declared_float(tmp_path, name, header, rest):
    if name == "a.ply":
        properties = "".join(f"property float {column}\n" for column in "xyzw")
        header = f"ply\nformat ascii 1.0\nelement vertex 3\n{properties}{header}\nend_header"
    rows = np.column_stack([POINTS[:3] + FAR, np.zeros(3)])
    np.savetxt(tmp_path / name, rows, "%.3f", header=header, footer=rest, comments="")
    cloud = read_cloud(tmp_path / name, samples=0)
    np.testing.assert_allclose(cloud.points - FAR, POINTS[:3], atol=1e-6)
    assert cloud.colours is None  # all black is a field that was never filled in


def test_old_pcd(tmp_path):
    header = "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 1\nDATA ascii\n"
    (tmp_path / "a.pcd").write_text(header + "1  2 3 \n")
    assert read_cloud(tmp_path / "a.pcd").points.tolist() == [[1, 2, 3]]


def test_e57_scans_are_posed_and_face_their_scanners(tmp_path):
    quarter_turn = np.array([0.5**0.5, 0, 0, 0.5**0.5])
    write_e57(tmp_path / "two.e57", [{}, {"rotation": quarter_turn, "translation": FAR}])
    cloud = read_cloud(tmp_path / "two.e57")
    turn = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    np.testing.assert_allclose(cloud.points, np.vstack([POINTS, POINTS @ turn + FAR]), rtol=0, atol=1e-6)
    np.testing.assert_allclose(cloud.normals, np.vstack([0 * NORMALS, -NORMALS @ turn]), atol=1e-6)
    np.testing.assert_array_equal(cloud.sensors, np.repeat([[np.nan] * 3, FAR], 60, axis=0))


@pytest.mark.parametrize(
    "array", [POINTS.T, POINTS.reshape(6, 10, 3), np.rec.fromarrays(POINTS.T, names="X,Y,Z")], ids=["T", "grid", "xyz"]
)
def test_array_layouts(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", array)
    for name in ("a.npy", "a.npz"):
        np.testing.assert_array_equal(read_cloud(tmp_path / name).points, POINTS)


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", POINTS.astype(object))
    np.savez(tmp_path / "a.npz", points=POINTS.astype(object))
    assert "object" in refusal(tmp_path / "a.npy").lower()
    assert "object" in refusal(tmp_path / "a.npz").lower()


def test_rows_that_are_not_finite_are_dropped(tmp_path):
    np.save(tmp_path / "some.npy", [[1, 2, 3], [np.nan, 0, 0], [0, np.inf, 0]])
    np.save(tmp_path / "all.npy", np.full((5, 3), np.nan))
    assert describe(tmp_path / "some.npy")["points"] == 1
    assert "NaN" in refusal(tmp_path / "all.npy")


def test_what_is_not_a_scan_file(tmp_path):
    (tmp_path / "empty.ply").touch()
    (tmp_path / "photo.jpg").write_bytes(b"JFIF")
    assert "No such file" in refusal(tmp_path / "missing.ply")
    assert "folder" in refusal(tmp_path)
    assert "empty" in refusal(tmp_path / "empty.ply")
    assert "extension" in refusal(tmp_path / "photo.jpg")


@pytest.mark.parametrize("suffix", SCAN_SUFFIXES)
@pytest.mark.parametrize("content", [b"<html>Not found</html>\n" * 30, RNG.bytes(3000)], ids=["page", "noise"])
def test_wrong_type(tmp_path, suffix, content):
    (tmp_path / f"a{suffix}").write_bytes(content)
    refusal(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith((".e57", ".npz", ".glb"))])
def test_header_that_claims_billions(folder, tmp_path, name):
    data = bytearray((folder / name).read_bytes())
    if at := {".las": 107, ".laz": 107, ".stl": 80}.get(name[-4:]):
        struct.pack_into("<I", data, at, 4_000_000_000)
    else:
        data = data.replace(b"60", b"4000000000", 2 if name.endswith(".pcd") else 1)
    (tmp_path / name).write_bytes(data)
    refusal(tmp_path / name)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(share=st.floats(0, 0.97))
def test_a_truncated_file_is_refused(folder, name, share):
    data = (folder / name).read_bytes()
    (folder / f"cut-{name}").write_bytes(data[: int(share * len(data))])
    refusal(folder / f"cut-{name}")


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(at=st.integers(0, 400), byte=st.integers(0, 255))
def test_a_damaged_file_is_read_or_refused(folder, name, at, byte):
    data = bytearray((folder / name).read_bytes())
    data[at] = byte
    (folder / f"bad-{name}").write_bytes(data)
    try:
        assert np.isfinite(read_cloud(folder / f"bad-{name}", samples=100).points).all()
    except InputError as error:
        assert str(error).isprintable()


@pytest.mark.parametrize(
    ("kind", "value"),
    [("F", "4286611680"), ("F", "8421600"), ("U", "4286611680"), ("I", "-8355616"), ("F", "4.2108e+06")],
)
def test_packed_colours_in_a_text_pcd(tmp_path, kind, value):
    header = f"FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F {kind}\nPOINTS 1\nDATA ascii\n"
    (tmp_path / "a.pcd").write_text(f"{header}1 2 3 {value}\n")
    assert read_cloud(tmp_path / "a.pcd").colours.tolist() == [[0x80, 0x80, 0xE0]]


@pytest.mark.parametrize("arrays", [{"points": POINTS}, {"scan": POINTS}, dict(zip("xyz", POINTS.T, strict=True))])
def test_an_npz_says_where_its_points_were_seen_from(tmp_path, arrays):
    for sensors in (FAR, POINTS[::-1]):
        np.savez(tmp_path / "a.npz", **arrays, sensors=sensors)
        np.testing.assert_array_equal(read_cloud(tmp_path / "a.npz").sensors, sensors)
    np.savez(tmp_path / "a.npz", **arrays, sensors=POINTS[:2])
    assert "one for each of the 60 points" in refusal(tmp_path / "a.npz")


def test_the_columns_of_an_array_can_be_named(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([np.arange(60) // 2, POINTS]))
    assert "--columns" in refusal(tmp_path / "a.npy")
    np.testing.assert_array_equal(read_cloud(tmp_path / "a.npy", columns=["id", "x", "y", "z"]).points, POINTS)
