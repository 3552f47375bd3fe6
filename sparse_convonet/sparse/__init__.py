"""Voxel sets, sparse tensors and their layers. Topology lives in `Voxels`; an `Engine` does the arithmetic."""

from .devices import choose_device, device_budget, ranks_per_gpu
from .engine import Engine, EngineName, load_engine
from .grid import Grid, Points, dot
from .groups import add_rows_, components, sum_by
from .layers import Conv, Residual
from .octree import Octree
from .reference import SLOPE
from .tensor import SparseTensor, average
from .threads import side_by_side
from .voxels import Voxels, voxelize

__all__ = [
    "SLOPE",
    "Conv",
    "Engine",
    "EngineName",
    "Grid",
    "Octree",
    "Points",
    "Residual",
    "SparseTensor",
    "Voxels",
    "add_rows_",
    "average",
    "choose_device",
    "components",
    "device_budget",
    "dot",
    "load_engine",
    "ranks_per_gpu",
    "side_by_side",
    "sum_by",
    "voxelize",
]
