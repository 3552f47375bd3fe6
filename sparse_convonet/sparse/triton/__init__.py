"""The engine as Triton kernels, for NVIDIA GPUs or, with TRITON_INTERPRET=1, slowly on a CPU."""

from triton import knobs

from ..reference import activate, decode
from .convolution import convolve
from .interpolation import interpolate

__all__ = ["activate", "convolve", "decode", "interpolate"]

INTERPRETED = knobs.runtime.interpret
