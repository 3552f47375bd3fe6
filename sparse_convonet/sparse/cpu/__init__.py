"""The engine as fused, threaded numba kernels, in float32."""

from .activation import activate
from .convolution import convolve
from .decoding import decode
from .interpolation import interpolate

__all__ = ["activate", "convolve", "decode", "interpolate"]
