"""From a scan in any units and pose to its field."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..errors import InputError
from ..io import Cloud, Up, bulk, upright
from ..models import Field, Model, SlidingWindows, SparseConvONet, load_model, prepare
from ..survey import Workload, check_fits, costs
from .framing import Placement, place
from .splitting import SplitField

MOST_POINTS, MOST_VOXELS = {"room": 10_000, "object": 3000}, 32  # what the paper's models are trained on


def encode_scan(
    scan: Cloud | ArrayLike,
    model: Model | None = None,
    *,
    voxel_size: float | None = None,
    max_memory: int | None = None,
    up: Up | None = None,
    watertight: bool = False,
) -> Field:
    """The field of a cloud or of (N, 3) points, in their own coordinates. The arguments are those of `reconstruct`."""
    model = model or load_model()
    points, normals = (scan.points, scan.normals) if isinstance(scan, Cloud) else (scan, None)
    if isinstance(model, SparseConvONet) and model.frame == "any":
        ready = prepare(points, normals, voxel_size)
        workload = Workload.of(ready.points.numpy(), extra=costs.extra_bytes(scan) if isinstance(scan, Cloud) else 0)
        plan = workload.plan(max_memory, torch.get_num_threads() if model.device.type == "cpu" else 1, watertight)
        return model.encode_prepared(ready) if plan.tile_bytes is None else SplitField.of(model, ready, workload, plan)
    if voxel_size is not None:
        raise InputError("this model has a resolution of its own, so it takes no voxel size")
    up = up or (scan.up if isinstance(scan, Cloud) else None)
    if model.input == "voxels":
        return _encode_voxels(scan, model, up or "y")
    tidy = prepare(points)
    xyz = tidy.grid.to_world(tidy.points).numpy()
    xyz = xyz[bulk(xyz)]
    placement = place(xyz, model.frame, up)
    inputs = placement.to_frame(xyz[: MOST_POINTS.get(model.frame)])
    features = model.memory(torch.from_numpy(inputs)) if isinstance(model, SlidingWindows) else 0
    check_fits(max_memory, costs.BASE + features, "this model and scan need")
    return placement.to_scan(model.encode(inputs))


def _encode_voxels(scan: Cloud | ArrayLike, model: Model, up: Up) -> Field:
    if not isinstance(scan, Cloud) or scan.voxels is None:
        raise InputError("this model takes a grid of voxels, such as a .binvox file holds, and not points")
    voxels, turn = scan.voxels, upright(up, "y").T
    side = max(voxels.filled.shape)
    cube = np.pad(voxels.filled, [(0, side - length) for length in voxels.filled.shape])
    for axis in range(3):  # a finer grid is coarsened to what these models are trained on
        cube = np.logical_or.reduceat(cube, np.unique(np.arange(MOST_VOXELS) * side // MOST_VOXELS), axis)
    cube = np.flip(cube.transpose(np.abs(turn).argmax(0)), tuple(np.flatnonzero(turn.sum(0) < 0)))
    return Placement(voxels.translation + voxels.scale / 2, turn, voxels.scale).to_scan(model.encode(cube))
