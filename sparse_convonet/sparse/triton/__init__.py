"""The engine as Triton kernels, for NVIDIA GPUs or, with TRITON_INTERPRET=1, slowly on a CPU."""

from triton import knobs

from ..reference import activate
from .convolution import convolve
from .interpolation import interpolate

__all__ = ["activate", "convolve", "interpolate"]

INTERPRETED = knobs.runtime.interpret
