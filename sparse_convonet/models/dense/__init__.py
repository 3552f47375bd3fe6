"""The paper's Convolutional Occupancy Networks: dense planes and volumes, whole or by sliding windows."""

from .config import DenseConfig, WindowsConfig
from .network import ConvONet, CubeModel
from .windows import SlidingWindows

__all__ = ["ConvONet", "CubeModel", "DenseConfig", "SlidingWindows", "WindowsConfig"]
