import subprocess
import sys

import numpy as np

from sparse_convonet.io import Cloud

POINTS = np.arange(12.0).reshape(4, 3)


def test_selecting_rows_keeps_the_attributes_in_step():
    picked = Cloud(POINTS, colours=POINTS.astype(np.uint8))[np.array([True, False, False, True])]
    assert len(picked) == 2 and picked.normals is None
    assert picked.points.tolist() == picked.colours.tolist() == [[0, 1, 2], [9, 10, 11]]


def test_merging_fills_in_only_what_some_cloud_has():
    merged = Cloud.merge([Cloud(POINTS), Cloud(POINTS, np.ones((4, 3), np.float32))])
    assert merged.colours is None and merged.normals.dtype == np.float32
    assert merged.normals[:, 0].tolist() == [0] * 4 + [1] * 4


def test_importing_loads_no_heavy_library():
    code = "import sys, sparse_convonet.io; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "numba", "trimesh", "laspy", "pye57", "pypcd4"} & set(loaded)
