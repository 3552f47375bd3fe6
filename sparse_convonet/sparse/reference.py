"""The engine in plain PyTorch. It defines what the kernels must compute, and it never waits for its device."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from .autograd import blend
from .convolution import Convolution
from .grid import Points
from .keys import CORNERS, VOID, pack, spread
from .maps import around
from .tensor import SparseTensor, Voxels

SLOPE = 0.1  # of the activation below zero: a plain ReLU lets most units of a layer die
CPU_PATCHES, GPU_PATCHES = 1 << 20, 1 << 27  # numbers gathered at a time: to stay in cache, or to need few launches


def activate(features: Tensor) -> Tensor:
    return functional.leaky_relu_(functional.layer_norm(features, features.shape[1:]), SLOPE)


def perceptron(features: Tensor, layers: Sequence[nn.Linear]) -> Tensor:
    for layer in layers[:-1]:
        features = functional.leaky_relu_(layer(features), SLOPE)
    return layers[-1](features)


def neighbours(voxels: Voxels, size: int = 3) -> Tensor:
    """(size**3, N) rows of each voxel's neighbours, or -1."""
    return around(voxels, voxels.keys, size)


def _patches(features: Tensor, table: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Runs of output rows, each with the (rows, K * C) features that they read."""
    width = len(table) * features.shape[1]
    step = max(1, (CPU_PATCHES if features.is_cpu else GPU_PATCHES) // width)
    padded = functional.pad(features, (0, 0, 1, 0))
    for start in range(0, table.shape[1], step):
        rows = slice(start, start + step)
        yield rows, padded.index_select(0, table.T[rows].flatten() + 1).view(-1, width)


def _multiply(features: Tensor, weight: Tensor, bias: Tensor, table: Tensor) -> Tensor:
    out, matrix = features.new_empty(table.shape[1], len(bias)), weight.flatten(0, 1)
    for rows, patches in _patches(features, table):
        torch.addmm(bias.to(out.dtype), patches, matrix, out=out[rows])
    return out


def _correlate(features: Tensor, grad: Tensor, table: Tensor) -> Tensor:
    dtype = torch.promote_types(grad.dtype, torch.float32)
    out = grad.new_zeros(len(table) * features.shape[1], grad.shape[1], dtype=dtype)
    for rows, patches in _patches(features, table):
        out += patches.T @ grad[rows]
    return out.unflatten(0, (len(table), -1))


convolve = Convolution(neighbours, _multiply, _correlate)


def lattice_positions(points: Points, voxels: Voxels) -> Tensor:
    """(M, 3) positions in units where the centre of voxel (i, j, k) is at (i, j, k)."""
    return (points.in_cells(voxels.cell) - 0.5).clamp(-VOID, VOID)


def interpolate(volumes: Sequence[SparseTensor], points: Points) -> Tensor:
    dtype = torch.promote_types(points.xyz.dtype, volumes[0].features.dtype)
    out = points.xyz.new_zeros(len(points), volumes[0].features.shape[1], dtype=dtype)
    for volume in volumes:
        position = lattice_positions(points, volume.voxels)
        low = position.detach().floor()
        x, y, z = torch.stack([1 - (position - low), position - low], dim=2).unbind(1)
        weights = (x[:, :, None, None] * y[:, None, :, None] * z[:, None, None, :]).flatten(1)
        rows = volume.voxels.find(spread(pack(low.long(), points.batch), CORNERS)).T
        # An absent corner reads row 0 with a weight of zero, so even an empty volume needs that row.
        features = volume.features if len(volume.voxels) else functional.pad(volume.features, (0, 0, 0, 1))
        out = out + blend(features.to(dtype), rows.clamp(min=0), weights.to(dtype) * (rows >= 0))
    return out


def decode(volumes: Sequence[SparseTensor], points: Points, layers: Sequence[nn.Linear]) -> Tensor:
    """For any engine that has no fused form: its own interpolation, then PyTorch's layers."""
    return perceptron(volumes[0].voxels.engine.interpolate(volumes, points), layers)
