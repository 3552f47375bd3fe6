"""Layer norm and leaky ReLU in one pass over each row."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from ...compiling import kernel
from ..autograd import refuse_second_order
from ..jit import launch
from ..reference import SLOPE
from .gemm import as_array, empty

EPSILON = 1e-5  # that of torch's layer_norm
VECTORISED = {"reassoc", "contract", "nsz"}  # sums may be reordered, but a NaN stays a NaN


def activate(features: Tensor) -> Tensor:
    return _Activation.apply(features)


class _Activation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor) -> Tensor:
        out, ctx.scales = torch.from_numpy(empty(*features.shape)), np.empty(len(features), np.float32)
        launch(_forward, out.numpy(), ctx.scales, as_array(features))
        ctx.save_for_backward(out)  # the next convolution keeps it anyway, and it gives back the normalised row
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        refuse_second_order()
        result = empty(*grad.shape)
        launch(_backward, result, as_array(grad), as_array(*ctx.saved_tensors), ctx.scales)
        return torch.from_numpy(result)


@kernel(parallel=True, fastmath=VECTORISED)
def _forward(out: np.ndarray, scales: np.ndarray, features: np.ndarray, _threads: int) -> None:
    width, share, slope = out.shape[1], np.float32(1 / out.shape[1]), np.float32(SLOPE)
    for row in numba.prange(len(out)):
        mean = variance = np.float32(0)
        for c in range(width):
            mean += features[row, c] * share
        for c in range(width):
            variance += (features[row, c] - mean) * (features[row, c] - mean)
        scales[row] = scale = np.float32(1) / np.sqrt(variance * share + np.float32(EPSILON))
        for c in range(width):
            normal = (features[row, c] - mean) * scale
            out[row, c] = normal if normal > 0 else normal * slope


@kernel(parallel=True, fastmath=VECTORISED)
def _backward(result: np.ndarray, grad: np.ndarray, out: np.ndarray, scales: np.ndarray, _threads: int) -> None:
    width, share, one = out.shape[1], np.float32(1 / out.shape[1]), np.float32(1)
    slope, inverse = np.float32(SLOPE), np.float32(1 / SLOPE)
    for row in numba.prange(len(out)):
        mean = along = np.float32(0)
        for c in range(width):
            mean += grad[row, c] * (one if out[row, c] > 0 else slope)
            along += grad[row, c] * out[row, c]
        scale = scales[row]
        for c in range(width):
            gain, loss = (one, one) if out[row, c] > 0 else (slope, inverse)
            result[row, c] = scale * (grad[row, c] * gain - share * (mean + along * out[row, c] * loss))
