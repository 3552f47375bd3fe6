"""The sparse model: a compass, a PointNet, a grown volume and bounded planes."""

from .config import ModelConfig
from .in_cube import SparseCubeConfig, SparseInCube
from .network import SparseConvONet

__all__ = ["ModelConfig", "SparseConvONet", "SparseCubeConfig", "SparseInCube"]
