"""The engine as fused, threaded numba kernels, in float32."""

from .convolution import convolve
from .interpolation import interpolate

__all__ = ["convolve", "interpolate"]
