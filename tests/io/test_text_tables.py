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
