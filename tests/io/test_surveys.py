"""PTX, COLMAP and ESRI's grids."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sparse_convonet.errors import InputError
from sparse_convonet.io import read_cloud

RNG = np.random.default_rng(0)
GRID = "NCOLS 3\nnrows 2\n{}\nNODATA_value -1\n1 2 -1\n4 5\n6\n"


def read(folder, name, text):
    (folder / name).write_text(text)
    return read_cloud(folder / name)


def station(local, turn, place, rest, columns=2):
    header = [[columns], [len(local) // columns], place, *turn.T, *np.column_stack([[*turn.T, place], [0, 0, 0, 1]])]
    rows = [" ".join(map(str, row)) for row in header]
    rows += [f"{x} {y} {z} {rest}" if x else "0 0 0 0.5" for x, y, z in local]
    return "\n".join(rows) + "\n"


@given(count=st.integers(1, 3), rest=st.sampled_from(["", "0.3", "0.3 9 8 7", "9 8 7"]))
def test_ptx_stations_are_posed_and_become_sensors(tmp_path_factory, count, rest):
    turns, places = Rotation.from_rotvec(RNG.normal(size=(count, 3))), RNG.normal(0, 1e5, (count, 3))
    local = np.vstack([np.zeros(3), RNG.normal(size=(5, 3))])
    text = "".join(station(local, turn, place, rest) for turn, place in zip(turns.as_matrix(), places, strict=True))
    cloud = read(tmp_path_factory.getbasetemp(), "a.ptx", text)
    expected = np.vstack([turns[index].apply(local[1:]) + places[index] for index in range(count)])
    np.testing.assert_allclose(cloud.points, expected, rtol=0, atol=1e-8)
    np.testing.assert_array_equal(np.broadcast_to(cloud.sensors, expected.shape), places.repeat(5, axis=0))
    assert cloud.colours.tolist() == [[9, 8, 7]] * 5 * count if "9" in rest else cloud.colours is None


def test_a_merged_ptx_has_no_station_and_a_cut_one_is_refused(tmp_path):
    text = station(RNG.normal(size=(2000, 3)), np.eye(3), np.ones(3), "0.5", columns=1)
    assert read(tmp_path, "a.ptx", text).sensors is None
    with pytest.raises(InputError, match="promises 2,000 points"):
        read(tmp_path, "a.ptx", text.rsplit("\n", 2)[0])


@pytest.mark.parametrize(("name", "top"), [("points3D.txt", ""), ("model.txt", "# 3D point list with one line\n")])
def test_colmap_points(tmp_path, name, top):
    cloud = read(tmp_path, name, top + "7 1.5 2 3 1 0 1 0.4 1 9 2 8\n3 4 5 6e0 0 1 0 0.2 1 3 2 4 5 6\n")
    assert (cloud.points.tolist(), cloud.colours.tolist()) == ([[1.5, 2, 3], [4, 5, 6]], [[1, 0, 1], [0, 1, 0]])
    with pytest.raises(InputError, match="promises 3 points"):
        read(tmp_path, name, top + "# Number of points: 3, mean track length: 2\n7 1.5 2 3 1 0 1 0.4 1 9 2 8\n")


@pytest.mark.parametrize(
    "place", ["xllcorner 9\nyllcorner 19\ncellsize 2", "XLLCENTER\t10,0\nYLLCENTER\t20,0\ndx 2\ndy 2"]
)
def test_a_grid_gives_the_centres_of_its_cells_from_the_north(tmp_path, place):
    cloud = read(tmp_path, "a.asc", GRID.format(place))
    assert cloud.points.tolist() == [[10, 22, 1], [12, 22, 2], [10, 20, 4], [12, 20, 5], [14, 20, 6]]
    np.testing.assert_allclose(cloud.normals[0], np.array([-0.5, 1.5, 1]) / 3.5**0.5, atol=1e-6)
    assert (cloud.up, cloud.units) == ("z", None)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("6\n", "", "promises 6 points"), ("6\n", "6 7\n", "more heights"), ("cellsize 2\n", "", "no cellsize")],
)
def test_bad_grids(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "a.asc", GRID.format("xllcorner 9\nyllcorner 19\ncellsize 2").replace(old, new))
