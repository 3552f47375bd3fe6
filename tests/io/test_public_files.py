"""Files that other programs wrote, against what other readers found in them."""

import json
from pathlib import Path

import numpy as np
import pytest

from sparse_convonet.io import describe, read_cloud

FOLDER = Path(__file__).parents[3] / "shared" / "data" / "formats"
if not FOLDER.exists():
    pytest.skip("the public sample files are absent", allow_module_level=True)
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_description_agrees(name):
    found = json.loads(json.dumps(describe(FOLDER / name)))
    assert found["points"] == EXPECTED[name]["points"]
    for corner in ("bbox_min", "bbox_max"):
        np.testing.assert_allclose(found[corner], EXPECTED[name][corner], rtol=0, atol=1e-7)


def test_pts_colours_are_those_that_cloudcompare_found():
    converted = read_cloud(FOLDER / "ply_cloudcompare_scalar_be.ply")
    np.testing.assert_array_equal(read_cloud(FOLDER / "pts_rgb.pts").colours, converted.colours)
