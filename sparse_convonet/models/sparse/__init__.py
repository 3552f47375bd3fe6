"""The sparse model: normal orientation, a PointNet, a grown volume and bounded planes."""

from .config import SparseConfig
from .in_unit_cube import SparseCubeConfig, SparseInCube
from .network import SparseConvONet

__all__ = ["SparseConfig", "SparseConvONet", "SparseCubeConfig", "SparseInCube"]
