"""Voxel sets, sparse tensors and their layers. Topology lives in `Voxels`; an `Engine` does the arithmetic.

It is a public library too: see docs/layers.md.
"""

from .autograd import tracked
from .devices import choose_device, device_budget, ranks_per_gpu
from .engine import EngineName, load_engine
from .grid import Grid, Points, dot
from .groups import add_rows_, average, components, sum_by, take_rows
from .layers import Conv, ConvTranspose, GenerativeConvTranspose, GlobalPool, PerVoxel, Pool, Residual, cat
from .octree import Octree
from .precision import low_precision
from .reference import SLOPE
from .tensor import Engine, SparseTensor, Voxels
from .threads import side_by_side
from .voxelizing import from_points, voxelize

__all__ = [
    "SLOPE",
    "Conv",
    "ConvTranspose",
    "Engine",
    "EngineName",
    "GenerativeConvTranspose",
    "GlobalPool",
    "Grid",
    "Octree",
    "PerVoxel",
    "Points",
    "Pool",
    "Residual",
    "SparseTensor",
    "Voxels",
    "add_rows_",
    "average",
    "cat",
    "choose_device",
    "components",
    "device_budget",
    "dot",
    "from_points",
    "load_engine",
    "low_precision",
    "ranks_per_gpu",
    "side_by_side",
    "sum_by",
    "take_rows",
    "tracked",
    "voxelize",
]
