"""The sparse model: a compass, a PointNet, a grown volume and bounded planes."""

from .config import SparseConfig
from .in_cube import SparseCubeConfig, SparseInCube
from .network import SparseConvONet

__all__ = ["SparseConfig", "SparseConvONet", "SparseCubeConfig", "SparseInCube"]
