"""Binvox: a run-length encoded grid in which y runs fastest, then z, then x."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from trimesh.exchange.binvox import parse_binvox

from ...budget import reserve
from ...errors import InputError
from ..contents import Contents, as_cloud
from ..voxels import VoxelGrid

MAX_VOXELS = 1024**3


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        runs, shape, translation, scale = parse_binvox(file)
    x, y, z = shape.tolist()
    values, lengths = runs[:-1:2], runs[1::2]
    if (stored := int(lengths.sum())) != x * y * z:
        raise InputError(f"truncated or corrupt: the header promises {x * y * z:,} voxels, and it holds {stored:,}")
    if stored > MAX_VOXELS:
        raise InputError(f"its {stored:,} voxels are over the limit of {MAX_VOXELS:,}")
    if not 0 < scale < math.inf:
        raise InputError(f"its scale is {scale:g}, which is not a length")
    reserve(2 * stored + 72 * int(lengths[values > 0].sum()), "reading it")
    voxels = VoxelGrid(np.repeat(values > 0, lengths).reshape(x, z, y).swapaxes(1, 2).copy(), translation, float(scale))
    return Contents(replace(as_cloud(voxels.centres(voxels.filled)), voxels=voxels))
