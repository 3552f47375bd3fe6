"""Points to an occupancy field: the sparse model, the paper's dense ones and its baselines, behind one interface."""

from .batch import Batch
from .checkpoint import Checkpoint, load_model
from .field import Field
from .model import AnyConfig, Model, build_model
from .preparation import PreparedScan, prepare
from .sparse import ModelConfig, SparseConvONet

__all__ = [
    "AnyConfig",
    "Batch",
    "Checkpoint",
    "Field",
    "Model",
    "ModelConfig",
    "PreparedScan",
    "SparseConvONet",
    "build_model",
    "load_model",
    "prepare",
]
