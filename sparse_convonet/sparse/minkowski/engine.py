"""The engine on MinkowskiEngine's own sparse tensors, coordinate maps and kernels, in float32."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import reference
from ..convolution import check_fit
from ..grid import Points
from ..keys import unpack
from ..maps import is_coarser
from ..reference import activate, decode
from ..tensor import SparseTensor
from ..voxels import Voxels

with warnings.catch_warnings(action="ignore"):  # it warns of being built for the CPU
    import MinkowskiEngine as ME
    from MinkowskiEngineBackend._C import ConvolutionMode

__all__ = ["activate", "convolve", "decode", "interpolate"]

CUDA = ME.is_cuda_available()  # whether it was built for GPUs
SAME = ME.KernelGenerator(kernel_size=3, dimension=3)
STRIDED = ME.KernelGenerator(kernel_size=2, stride=2, dimension=3)


def convolve(x: SparseTensor, weight: Tensor, bias: Tensor, target: Voxels) -> Tensor:
    check_fit(x, weight, bias, target)
    transposed = target is not x.voxels and not is_coarser(target, x.voxels)
    if not len(x.voxels) or not len(target):  # its map for an empty set is a dangling reference
        return reference.convolve(x, weight, bias, target).float()
    function = ME.MinkowskiConvolutionTransposeFunction if transposed else ME.MinkowskiConvolutionFunction
    with torch.cuda.device_of(weight):
        tensor = _sparse_tensor(x)
        manager, kernel = tensor.coordinate_manager, SAME if target is x.voxels else STRIDED
        way = tensor.coordinate_map_key, _key(target, manager), manager
        return function.apply(tensor.F, weight.float().contiguous(), kernel, ConvolutionMode.DEFAULT, *way).add_(bias)


def interpolate(volumes: Sequence[SparseTensor], points: Points) -> Tensor:
    if points.xyz.requires_grad or not len(points):  # it differentiates the features alone
        return reference.interpolate(volumes, points)
    with torch.cuda.device_of(points.xyz):
        return torch.stack([_sample(volume, points) for volume in volumes]).sum(0)


def _sample(volume: SparseTensor, points: Points) -> Tensor:
    if not len(volume.voxels):
        return reference.interpolate([volume], points)
    positions = _coordinates(reference.lattice_positions(points, volume.voxels), points.batch, volume.voxels)
    tensor = _sparse_tensor(volume)
    place = tensor.coordinate_map_key, tensor.coordinate_manager
    return ME.MinkowskiInterpolationFunction.apply(tensor.F, positions.float(), *place)[0]


def _sparse_tensor(x: SparseTensor) -> Any:
    """A set stays with the manager that first met it, so a U-Net's levels share one and no map is built twice."""
    manager = next(iter(x.voxels.cached(_keys_by_manager)), None) or ME.CoordinateManager(
        D=3,
        num_threads=torch.get_num_threads(),
        coordinate_map_type=ME.CoordinateMapType.CUDA if x.features.is_cuda else ME.CoordinateMapType.CPU,
    )
    return ME.SparseTensor(x.features.float(), coordinate_map_key=_key(x.voxels, manager), coordinate_manager=manager)


def _keys_by_manager(_: Voxels) -> dict[Any, Any]:
    return {}


def _key(voxels: Voxels, manager: Any) -> Any:
    """The set's coordinate map in a manager. Distinct coordinates keep their rows there."""
    known = voxels.cached(_keys_by_manager)
    if manager not in known:
        known[manager], _ = manager.insert_and_map(_coordinates(*unpack(voxels.keys), voxels).int(), _stride(voxels))
    return known[manager]


def _coordinates(xyz: Tensor, batch: Tensor, voxels: Voxels) -> Tensor:
    """(N, 4) rows of batch, z, y, x. Its kernels count offsets with the first axis fastest, and ours with the last."""
    return torch.column_stack([batch, xyz.flip(1) * _stride(voxels)])


def _stride(voxels: Voxels) -> int:
    """A power of two that doubles with the voxels' size, and is 1 for half a unit."""
    return 1 << math.frexp(voxels.cell[0])[1]
