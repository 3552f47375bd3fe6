"""Points to an occupancy field."""

from .batch import Batch
from .checkpoint import Checkpoint, choose_device, load_model
from .field import Field
from .preparation import PreparedScan, prepare
from .sparse import ModelConfig, SparseConvONet

__all__ = [
    "Batch",
    "Checkpoint",
    "Field",
    "ModelConfig",
    "PreparedScan",
    "SparseConvONet",
    "choose_device",
    "load_model",
    "prepare",
]
