"""The engine on MinkowskiEngine's own sparse tensors, coordinate maps and kernels, in float32."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .. import reference
from ..autograd import refuse_second_order, tracked
from ..convolution import SIZE_OF, check_fit
from ..grid import Points
from ..keys import unpack
from ..maps import SIZES, scale_of
from ..reference import activate, decode
from ..tensor import SparseTensor, Voxels

with warnings.catch_warnings(action="ignore"):  # it warns of being built for the CPU
    import MinkowskiEngine as ME
    from MinkowskiEngineBackend._C import ConvolutionMode

__all__ = ["activate", "convolve", "decode", "interpolate"]

CUDA = ME.is_cuda_available()  # whether it was built for GPUs
KERNELS = {
    (size, stride): ME.KernelGenerator(kernel_size=size, stride=stride, dimension=3)
    for stride, sizes in SIZES.items()
    for size in sizes
}


@dataclass(frozen=True, eq=False)
class _Manager:
    """A coordinate manager. Its strides are whole numbers, so it holds no voxels smaller than its unit."""

    maps: Any
    unit: float

    def key(self, voxels: Voxels) -> Any:
        """The set's coordinate map. Distinct coordinates keep their rows there."""
        known = voxels.cached(_keys_by_manager)
        if self not in known:
            coordinates = self.coordinates(*unpack(voxels.keys), voxels).int()
            known[self], _ = self.maps.insert_and_map(coordinates, self._stride(voxels))
        return known[self]

    def tensor(self, x: SparseTensor) -> Any:
        return ME.SparseTensor(x.features.float(), coordinate_map_key=self.key(x.voxels), coordinate_manager=self.maps)

    def coordinates(self, xyz: Tensor, batch: Tensor, voxels: Voxels) -> Tensor:
        """(N, 4) rows of batch, z, y, x. Its kernels count offsets with the first axis fastest, ours with the last."""
        return torch.column_stack([batch, xyz.flip(1) * self._stride(voxels)])

    def _stride(self, voxels: Voxels) -> int:
        return round(voxels.cell[0] / self.unit)


def convolve(x: SparseTensor, weight: Tensor, bias: Tensor, target: Voxels) -> Tensor:
    check_fit(x, weight, bias)
    scale = scale_of(target, x.voxels, size := SIZE_OF[len(weight)])
    if not len(x.voxels) or not len(target):  # its map for an empty set is a dangling reference
        return reference.convolve(x, weight, bias, target).float()
    function = ME.MinkowskiConvolutionTransposeFunction if scale < 1 else ME.MinkowskiConvolutionFunction
    with torch.cuda.device_of(weight):
        manager, kernel = _manager(x.voxels, min(x.voxels.cell, target.cell)[0]), KERNELS[size, 1 if scale == 1 else 2]
        tensor = manager.tensor(x)
        way = tensor.coordinate_map_key, manager.key(target), manager.maps
        out = function.apply(tensor.F, weight.float().contiguous(), kernel, ConvolutionMode.DEFAULT, *way)
        return _first_order(out).add_(bias)


def interpolate(volumes: Sequence[SparseTensor], points: Points) -> Tensor:
    if tracked(points.xyz) or not len(points):  # it differentiates the features alone
        return reference.interpolate(volumes, points)
    with torch.cuda.device_of(points.xyz):
        return torch.stack([_sample(volume, points) for volume in volumes]).sum(0)


def _sample(volume: SparseTensor, points: Points) -> Tensor:
    if not len(volume.voxels):
        return reference.interpolate([volume], points)
    manager = _manager(volume.voxels, volume.voxels.cell[0])
    positions = manager.coordinates(reference.lattice_positions(points, volume.voxels), points.batch, volume.voxels)
    tensor = manager.tensor(volume)
    place = tensor.coordinate_map_key, manager.maps
    return _first_order(ME.MinkowskiInterpolationFunction.apply(tensor.F, positions.float(), *place)[0])


def _manager(voxels: Voxels, unit: float) -> _Manager:
    """A set stays with the manager that first met it, so a U-Net's levels share one and no map is built twice."""
    for manager in voxels.cached(_keys_by_manager):
        if manager.unit <= unit:
            return manager
    kind = ME.CoordinateMapType.CUDA if voxels.keys.is_cuda else ME.CoordinateMapType.CPU
    return _Manager(ME.CoordinateManager(D=3, num_threads=torch.get_num_threads(), coordinate_map_type=kind), unit)


def _keys_by_manager(_: Voxels) -> dict[_Manager, Any]:
    return {}


def _first_order(out: Tensor) -> Tensor:
    if out.grad_fn:
        out.grad_fn.register_prehook(refuse_second_order)
    return out
