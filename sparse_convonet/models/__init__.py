"""Points to an occupancy field."""

from .batch import Batch
from .checkpoint import Checkpoint, choose_device, load_model
from .config import ModelConfig
from .field import Field
from .network import SparseConvONet
from .preparation import PreparedScan, prepare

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
