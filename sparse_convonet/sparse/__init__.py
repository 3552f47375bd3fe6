"""Voxel sets, sparse tensors and their layers. Topology lives in `Voxels`; an `Engine` does the arithmetic."""

from .devices import choose_device
from .engine import Engine, EngineName, load_engine
from .grid import Grid, Points
from .groups import components, sum_by
from .layers import Conv, Residual
from .tensor import SparseTensor, average, interpolate
from .voxels import Voxels, voxelize

__all__ = [
    "Conv",
    "Engine",
    "EngineName",
    "Grid",
    "Points",
    "Residual",
    "SparseTensor",
    "Voxels",
    "average",
    "choose_device",
    "components",
    "interpolate",
    "load_engine",
    "sum_by",
    "voxelize",
]
