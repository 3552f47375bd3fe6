import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparse_convonet.errors import InputError
from sparse_convonet.io import read_cloud

POINTS = [[1.5, -2.25, 3], [4, 5.5, 6]]


def read(folder, text, name="scan.CSV"):
    (folder / name).write_bytes(text.encode())
    return read_cloud(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        "  1.5   -2.25 3\n\n4 5.5 6e0",
        "\ufeffX,Y,Z\r\n1.5, -2.25, 3\r\n,,\r\n4,5.5,6\r\n",
        "Hall, 12 03 2024\n\nz;Label;Y;x\nm;;m;m\n3;a b;-2,25;1,5\n6;;5,5;4\n",
        "1,5 -2,25 3\r4 5,5 6\r",
        '"X (m)","Y (m)","Z (m)"\n"1,5","-2,25","3"\n"4","5,5","6"\n',
        "//X Y Z Scalar field\n1.5 -2.25 3 7\n4 5.5 6 7\n",
        "# columns: y x z\n-2.25 1.5 3\n# second scan\n5.5 4 6\n",
        "Point\tNorthing\tEasting\tElevation\nP1\t-2.25\t1.5\t3\nP2\t5.5\t4\t6\n",
        ",x,y,z\n0,1.5,-2.25,3\n1,,,\n2,NA,nan,1\n,x,y,z\n3,4,5.5,6\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text).points.tolist() == POINTS


@pytest.mark.parametrize(
    ("extra", "normals", "colours"),
    [
        ("0.7", None, None),
        ("0 0.6 0.8", [0, 0.6, 0.8], None),
        ("0.2 0.2 0.4", None, [51, 51, 102]),
        ("12 200 190 180", None, [200, 190, 180]),
        ("100 90 80 255", None, [100, 90, 80]),
        ("100 90 80 0 0.6 0.8", [0, 0.6, 0.8], [100, 90, 80]),
        ("1 2 6", None, None),
    ],
)
def test_unnamed_columns_are_told_by_their_values(tmp_path, extra, normals, colours):
    cloud = read(tmp_path, f"1 2 3 {extra}\n")
    assert cloud.normals is None if normals is None else np.allclose(cloud.normals, normals)
    assert cloud.colours is None if colours is None else cloud.colours.tolist() == [colours]


def test_a_row_of_totals_is_no_point(tmp_path):
    rows = "a;1,5;-2,25;3\nb;4;5,5;6\n" * 2
    assert read(tmp_path, f"id;x;y;z\n{rows}Summe;11;6,5;18\n").points.tolist() == POINTS * 2


def test_pts_with_several_scans(tmp_path):
    assert read(tmp_path, "1\n1.5 -2.25 3\n1\n4 5.5 6\n", "scan.pts").points.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3\n4 5", "line 2 .* 2 of 3 values"),
        ("x,y,z\n1,2,3\n4,five,6\n", "line 3: 'five'"),
        ("x;y;z\n1.234,5;2;3\n4;5;6\n", "line 2: '1.234,5'"),
        ("x,y,z\n1,5,2,5,3,5\n", "more values than the header"),
        ("lon,lat,alt\n4.3,50.8,20\n", "no x, y and z"),
        ("1 .1 .2 .3\n2 .1 .2 .3\n3 .1 .2 .3\n4 .1 .2 .3\n", "counts the rows"),
        (",0,1,2\n0,.1,.2,.3\n1,.1,.2,.3\n2,.1,.2,.3\n3,.1,.2,.3\n", "counts the rows"),
        ("101 .1 .2 .3\n102 .1 .2 .3\n104 .1 .2 .3\n109 .1 .2 .3\n", "counts the rows"),
        ("ID X Y Z Scalar field\n10 1.5 2.5 3.5 7\n", "6 words for 5 columns"),
        ("x,y,z\n", "no points"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    points=st.lists(st.tuples(*[st.floats(-1e7, 1e7)] * 3), min_size=1, max_size=5),
    order=st.permutations(range(3)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    title=st.sampled_from(["", "\ufeff", "Scan 2 of 3\n"]),
)
def test_any_dialect_gives_the_same_points(tmp_path_factory, points, order, marks, newline, title):
    delimiter, decimal = marks
    rows = [delimiter.join(str(row[axis]).replace(".", decimal) for axis in order) for row in ["xYz", *points]]
    np.testing.assert_array_equal(read(tmp_path_factory.getbasetemp(), title + newline.join(rows)).points, points)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_any_encoding(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("Küche\r\nX\tY\tZ\r\n1.5\t-2.25\t3\r\n4\t5.5\t6\r\n".encode(encoding))
    assert read_cloud(tmp_path / "a.txt").points.tolist() == POINTS


ROWS = np.arange(3000)
NOISE = np.random.default_rng(0).random((len(ROWS), 3))
LEADING = {
    "repeated numbers": ROWS // 2,
    "numbers that restart": ROWS % 500,
    "shuffled numbers": np.argsort(NOISE[:, 0]),
    "one frame's number": 0 * ROWS,
    "seconds": ROWS / 7000,
    "seconds with jitter": (ROWS + 3 * NOISE[:, 0]) / 7000,
    "shuffled seconds": 4e5 + 100 * NOISE[:, 0],
    "unix time": 1.7e9 + NOISE[:, 0],
    "pixels": np.column_stack([ROWS % 64, ROWS // 64]),
}


def saved(folder, *columns, header="", name="a.txt"):
    np.savetxt(folder / name, np.column_stack(columns), "%.14g", header=header, comments="")
    return folder / name


@pytest.mark.parametrize("kind", LEADING)
@pytest.mark.parametrize("rest", [np.empty((len(ROWS), 0)), np.rint(255 * NOISE)], ids=["bare", "coloured"])
def test_a_leading_column_never_becomes_x(tmp_path, room, kind, rest):
    path = saved(tmp_path, LEADING[kind], room.points[::20], rest)
    with pytest.raises(InputError, match="--columns"):
        read_cloud(path)
    names = "u v x y z" if kind == "pixels" else "_,x,y,z"
    np.testing.assert_allclose(read_cloud(path, columns=names).points, room.points[::20])


@pytest.mark.parametrize("rest", [NOISE[:, 0], NOISE, *LEADING.values()])
def test_columns_behind_the_points_raise_no_doubt(tmp_path, room, rest):
    np.testing.assert_allclose(read_cloud(saved(tmp_path, room.points[::20], rest)).points, room.points[::20])


def test_a_sorted_grid_with_classes_raises_no_doubt(tmp_path):
    points = np.column_stack([ROWS // 50, ROWS % 50, NOISE[:, 0]])
    np.testing.assert_allclose(read_cloud(saved(tmp_path, points, ROWS % 3)).points, points)


@pytest.mark.parametrize("header", ["Zeit Rechts Hoch Hoehe", "# Zeit Rechts Hoch Hoehe"])
def test_an_unknown_header_is_not_taken_for_a_title(tmp_path, header):
    with pytest.raises(InputError, match=r"header .* --columns"):
        read_cloud(saved(tmp_path, NOISE[:9], NOISE[9:18, 0], header=header))


@pytest.mark.parametrize(
    "text",
    [
        "Nr;Hoch;Rechts;Höhe;Code\nP1;-2,25;1,5;3;a\nP2;5,5;4;6;b\n",
        "12:00:01 -2.25 1.5 3\n12:00:02 5.5 4 6\n",
        ",0,1,2\n0,-2.25,1.5,3\n1,5.5,4,6\n",
        "id,x,y,z\n0,-2.25,1.5,3\n1,5.5,4,6\n",
    ],
)
def test_named_columns_overrule_the_file(tmp_path, text):
    (path := tmp_path / "a.csv").write_bytes(text.encode())
    assert read_cloud(path, columns="id, Y, X, Z").points.tolist() == POINTS
    for names, cause in {"id,x,y": "must include x, y and z", "a,b,c,x,y,z": "no rows of 6"}.items():
        with pytest.raises(InputError, match=cause):
            read_cloud(path, columns=names)


@pytest.mark.parametrize("brightest", [20, 255])
def test_pts_has_its_intensity_before_its_colours(tmp_path, brightest):
    colours = np.rint(brightest * NOISE)
    path = saved(tmp_path, np.sort(NOISE, axis=0), colours[:, 0], colours, header="3000", name="a.pts")
    np.testing.assert_array_equal(read_cloud(path).colours, colours)


def test_colours_of_sixteen_bits_are_told_from_an_intensity(tmp_path):
    colours = np.rint(100 + 50 * NOISE)
    np.testing.assert_array_equal(read_cloud(saved(tmp_path, NOISE, 20 * ROWS, 257 * colours)).colours, colours)
    assert read_cloud(saved(tmp_path, NOISE, 20 * ROWS, 1 + ROWS % 2, 2 + 0 * ROWS)).colours is None
