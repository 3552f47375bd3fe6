"""PLY files with every kind of field, against plyfile; and headers that plyfile refuses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement

from sparse_convonet.io import read_cloud, read_mesh

POINTS = np.random.default_rng(0).integers(-99, 99, (9, 3))
KINDS = st.sampled_from(["i1", "i2", "i4", "f4", "f8"])


@given(
    kinds=st.lists(KINDS, min_size=4, max_size=4),
    order=st.permutations(["x", "y", "z", "quality"]),
    polygons=st.lists(st.lists(st.integers(0, 8), min_size=3, max_size=4), min_size=1, max_size=4),
    options=st.sampled_from([{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}]),
    views=st.sampled_from([None, [2] * 9, range(9)]),
    elements=st.permutations(["camera", "vertex", "face"]),
)
def test_any_layout_gives_the_same_mesh(tmp_path_factory, kinds, order, polygons, options, views, elements):
    vertices = np.zeros(9, [*([("views", "O")] if views else []), *zip(order, kinds, strict=True)])
    vertices["x"], vertices["y"], vertices["z"] = POINTS.T
    for row, count in enumerate(views or []):
        vertices["views"][row] = np.arange(count)
    faces = np.array([(corners, [0] * 6) for corners in polygons], [("vertex_indices", "O"), ("texcoord", "O")])
    rows = {"camera": np.ones(2, [("x", "f4")]), "vertex": vertices, "face": faces}
    options = (
        {"byte_order": "<"} if options == {"byte_order": ">"} and views else options
    )  # plyfile swaps no scalars there
    path = tmp_path_factory.getbasetemp() / "a.ply"
    PlyData([PlyElement.describe(rows[name], name) for name in elements], **options).write(path)
    mesh = read_mesh(path)
    assert mesh.vertices.tolist() == POINTS.tolist()
    assert mesh.faces.tolist() == [[p[0], p[i], p[i + 1]] for p in polygons for i in range(1, len(p) - 1)]


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize(
    ("start", "newline", "extra", "kind"),
    [
        ("\ufeffply", "\n", "uchar a", "u1"),
        ("ply\ncomment Küche, 部屋; end_header follows", "\r\n", "uchar a", "u1"),
        ("ply \nCreated by a scanner", "\n", "float scalar_Höhe über Null", "f4"),
        ("ply", "\r", "uint64 time", "u8"),
        ("ply", "\n", "float16 x", "f2"),
    ],
)
def test_odd_headers(tmp_path, text, start, newline, extra, kind):
    fields = "".join(f"property\t{field}\n" for field in ("int x", "int y", "int z", extra))
    header = (
        f"{start}\nformat {'ascii' if text else 'binary_little_endian'} 1.0\nelement vertex 9\n{fields}end_header\n"
    )
    points = np.vstack([[10, 10, 10], POINTS[1:]])  # the data begins with the byte of a newline
    rows = "".join(f"{x} {y} {z} -nan(ind){newline}" for x, y, z in points).encode()
    records = np.rec.fromarrays([*points.T, np.ones(9)], f"<i4,<i4,<i4,{kind}").tobytes()
    (tmp_path / "a.ply").write_bytes(header.replace("\n", newline).encode() + (rows if text else records))
    assert read_cloud(tmp_path / "a.ply").points.tolist() == points.tolist()
