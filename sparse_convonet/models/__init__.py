"""Points to an occupancy field: the sparse model, the paper's dense ones and its baselines, behind one interface."""

from .baselines import ONet, PointConv
from .batch import Batch, Crop, DenseBatch
from .checkpoint import Checkpoint, load_model
from .dense import ConvONet, CubeModel, SlidingWindows
from .field import Field
from .model import AnyConfig, Model, build_model
from .preparation import PreparedScan, prepare
from .sparse import SparseConfig, SparseConvONet

__all__ = [
    "AnyConfig",
    "Batch",
    "Checkpoint",
    "ConvONet",
    "Crop",
    "CubeModel",
    "DenseBatch",
    "Field",
    "Model",
    "ONet",
    "PointConv",
    "PreparedScan",
    "SlidingWindows",
    "SparseConfig",
    "SparseConvONet",
    "build_model",
    "load_model",
    "prepare",
]
