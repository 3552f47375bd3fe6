"""ScanNet's .sens files."""

import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_scenes import TO_SCAN, camera_path, paint, signed_distance, write_sens
from trimesh import transform_points

from sparse_convonet import InputError, read_cloud

FRAME_COUNT = 4 + 8 + 15 + 4 * 64 + 7 * 4  # where the header holds it


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("sens") / "a.sens"
    write_sens(path, 4, (16, 12))
    return path


def in_room(points):
    return transform_points(points, np.linalg.inv(TO_SCAN))


@pytest.mark.parametrize(("colour", "compressed"), [("JPEG", True), ("PNG", False), ("RAW", True), (None, True)])
def test_points_lie_on_the_surface_in_its_colours(tmp_path, colour, compressed):
    write_sens(tmp_path / "a.sens", 12, colour=colour, compressed=compressed)
    cloud = read_cloud(tmp_path / "a.sens")
    assert len(cloud) > 10_000 and abs(signed_distance(in_room(cloud.points))).max() < 0.001
    if colour:
        assert np.mean(abs(cloud.colours.astype(int) - paint(in_room(cloud.points))).max(axis=1) < 60) > 0.97
    else:
        assert cloud.colours is None


def test_each_direction_leads_to_a_camera_that_was_not_lost(recording):
    cloud = read_cloud(recording)
    ways = np.array([(TO_SCAN @ pose)[:3, 3] for pose in camera_path(4)])[:, None] - cloud.points
    cosines = (ways / np.linalg.norm(ways, axis=2, keepdims=True) * cloud.normals).sum(axis=2)
    assert cosines.max(axis=0) == pytest.approx(1, abs=1e-5) and set(cosines.argmax(axis=0)) == {1, 2, 3}


def test_memory_does_not_follow_the_length_and_thinning_adds_no_error(tmp_path):
    peaks = []
    for count in (60, 300):
        write_sens(tmp_path / "a.sens", count, colour=None, noise=0.005)
        tracemalloc.start()
        cloud = read_cloud(tmp_path / "a.sens")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    errors = signed_distance(in_room(cloud.points))
    assert peaks[1] < 1.2 * peaks[0] and abs(errors.mean()) < 0.0005 and errors.std() < 0.0055


@pytest.mark.parametrize(("options", "cause"), [({"lost": range(3)}, "camera pose"), ({"version": 3}, "version 4")])
def test_useless_recordings(tmp_path, options, cause):
    write_sens(tmp_path / "a.sens", 3, (16, 12), **options)
    with pytest.raises(InputError, match=cause):
        read_cloud(tmp_path / "a.sens")


def test_billions_of_frames(recording):
    data = bytearray(recording.read_bytes())
    struct.pack_into("<Q", data, FRAME_COUNT, 5_000_000_000)
    recording.with_stem("long").write_bytes(data)
    with pytest.raises(InputError, match="promises 5,000,000,000 frames"):
        read_cloud(recording.with_stem("long"))


@given(share=st.floats(0, 0.95))
def test_a_truncated_recording_is_refused(recording, share):
    data = recording.read_bytes()
    recording.with_stem("cut").write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError):
        read_cloud(recording.with_stem("cut"))


@given(at=st.integers(0, 2500), byte=st.integers(0, 255))
def test_a_damaged_recording_is_read_or_refused(recording, at, byte):
    data = bytearray(recording.read_bytes())
    data[at] = byte
    recording.with_stem("bad").write_bytes(data)
    try:
        assert np.isfinite(read_cloud(recording.with_stem("bad")).points).all()
    except InputError as error:
        assert str(error).isprintable()
