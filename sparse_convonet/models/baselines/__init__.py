"""The learned baselines of the paper."""

from .onet import ONet
from .pointconv import PointConv

__all__ = ["ONet", "PointConv"]
