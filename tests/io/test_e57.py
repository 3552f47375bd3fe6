"""Our reader of E57 against files that libE57Format writes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparse_convonet.errors import InputError
from sparse_convonet.io import read_cloud
from sparse_convonet.io.formats import e57_container

pye57 = pytest.importorskip("pye57")
lib = pye57.libe57
RNG = np.random.default_rng(0)
POINTS, COLOURS = RNG.uniform(-5, 5, (60, 3)).round(3), RNG.integers(0, 256, (60, 3))
XYZ, RGB = ("cartesianX", "cartesianY", "cartesianZ"), ("colorRed", "colorGreen", "colorBlue")


def double(image):
    return lib.FloatNode(image, 0.0)


def integer(low, high, value=None):
    return lambda image: lib.IntegerNode(image, low if value is None else value, low, high)


def scaled(low, high, scale, offset=0.0, value=None):
    return lambda image: lib.ScaledIntegerNode(image, low if value is None else value, low, high, scale, offset)


def read(folder, fields, limits=None):
    """`fields` gives each name the maker of its node, and its values."""
    with pye57.E57(str(folder / "a.e57"), "w") as file:
        image, count = file.image_file, len(next(iter(fields.values()))[1])
        scan, prototype, buffers = lib.StructureNode(image), lib.StructureNode(image), lib.VectorSourceDestBuffer()
        columns = {name: np.array(values, float) for name, (_, values) in fields.items()}
        for name, (node, _) in fields.items():
            prototype.set(name, node(image))
            buffers.append(lib.SourceDestBuffer(image, name, columns[name], count, True, True))
        if limits:
            scan.set("colorLimits", box := lib.StructureNode(image))
            for name in RGB:
                box.set(f"{name}Minimum", limits[0](image)), box.set(f"{name}Maximum", limits[1](image))
        scan.set("points", vector := lib.CompressedVectorNode(image, prototype, lib.VectorNode(image, True)))
        file.data3d.append(scan)
        writer = vector.writer(buffers)
        writer.write(count)
        writer.close()
    return read_cloud(folder / "a.e57")


def triple(names, node, rows):
    return {name: (node, values) for name, values in zip(names, rows.T, strict=True)}


@given(bits=st.integers(0, 63), count=st.integers(1, 300), low=st.integers(-1000, 0))
def test_integers_of_any_width(tmp_path_factory, bits, count, low):
    raw = low + RNG.integers(0, 1 << bits, (count, 3), np.uint64).astype(float) // 2048 * 2048 % (1 << 62)
    raw = raw if bits > 52 else low + RNG.integers(0, 1 << bits, (count, 3))
    fields = {"rowIndex": (integer(0, 9), np.ones(count)), **triple(XYZ, integer(low, low + (1 << bits) - 1), raw)}
    np.testing.assert_array_equal(read(tmp_path_factory.getbasetemp(), fields).points, raw)


def test_many_packets_of_scaled_integers_and_invalid_points(tmp_path, monkeypatch):
    monkeypatch.setattr(e57_container, "BATCH", 70)
    monkeypatch.setattr(e57_container, "CHUNK", 4096)
    points, state = 7 + RNG.integers(-9000, 9000, (50_000, 3)) / 1000, RNG.integers(0, 3, 50_000)
    fields = triple(XYZ, scaled(-9001, 9000, 0.001, 7.0), points) | {"cartesianInvalidState": (integer(0, 2), state)}
    np.testing.assert_allclose(read(tmp_path, fields).points, points[state == 0], atol=1e-9)


def test_a_spherical_scan_is_seen_from_its_origin(tmp_path):
    ranges = np.linalg.norm(POINTS, axis=1)
    angles = np.column_stack([ranges, np.arctan2(POINTS[:, 1], POINTS[:, 0]), np.arcsin(POINTS[:, 2] / ranges)])
    cloud = read(tmp_path, triple(("sphericalRange", "sphericalAzimuth", "sphericalElevation"), double, angles))
    np.testing.assert_allclose(cloud.points, POINTS, atol=1e-9)
    assert cloud.sensors.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("node", "values", "limits"),
    [
        (integer(0, 4095), np.rint(COLOURS * 4095 / 255), None),
        (integer(0, 65535), np.rint(COLOURS * 4095 / 255), (integer(0, 0), integer(0, 4095, 4095))),
        (integer(0, 65535), COLOURS * 257, None),
        (integer(0, 65535), COLOURS, None),
        (integer(0, 999), COLOURS + 100, (integer(100, 100), integer(355, 355))),
        (scaled(0, 255, 1 / 255), COLOURS / 255, (scaled(0, 255, 1 / 255), scaled(0, 255, 1 / 255, value=255))),
        (double, COLOURS / 255, None),
    ],
)
def test_colours_run_between_their_limits(tmp_path, node, values, limits):
    cloud = read(tmp_path, triple(XYZ, double, POINTS) | triple(RGB, node, values), limits)
    np.testing.assert_array_equal(cloud.colours, COLOURS)


def test_a_flipped_bit_fails_its_checksum(tmp_path):
    read(tmp_path, triple(XYZ, double, POINTS))
    data = bytearray((tmp_path / "a.e57").read_bytes())
    data[500] ^= 4
    (tmp_path / "a.e57").write_bytes(data)
    with pytest.raises(InputError, match="checksum"):
        read_cloud(tmp_path / "a.e57")
