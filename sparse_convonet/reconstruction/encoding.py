"""From a scan in any units and pose to its field."""

import torch

from ..errors import InputError
from ..io import ScanLike, UpLike, to_cloud
from ..models import Field, Model, SparseConvONet, load_model, prepare
from ..models.gradients import without_gradients
from ..sparse import device_budget
from ..survey import Workload, costs
from .framing import encode_in_frame
from .splitting import SplitField


@without_gradients
def encode_scan(
    scan: ScanLike,
    model: Model | None = None,
    *,
    voxel_size: float | None = None,
    max_memory: int | None = None,
    up: UpLike | None = None,
    flip: bool = False,
    watertight: bool = False,
) -> Field:
    """The field of a scan, in its own coordinates. The arguments are those of `reconstruct`."""
    cloud, model = to_cloud(scan), model or load_model()
    costs.check_fits(max_memory, costs.preparing_bytes(len(cloud), cloud.extra_bytes), "this scan needs at least")
    if not isinstance(model, SparseConvONet) or model.frame != "any":
        if voxel_size is not None:
            raise InputError("this model has a resolution of its own, so it takes no voxel size")
        if flip:
            raise InputError("the paper's models are not told the side of the air, so it cannot be flipped")
        return encode_in_frame(cloud, model, cloud.up if up is None else up, max_memory)

    ready = prepare(cloud, voxel_size=voxel_size, up=up, finer=model.config.finer, flip=flip)
    workload = Workload.of(ready.points.numpy(), voxel_size=ready.typical, extra=cloud.extra_bytes)
    threads = torch.get_num_threads() if model.device.type == "cpu" else 1
    plan = workload.plan(max_memory, threads, watertight, device_budget(model.device))
    return model.encode_prepared(ready) if plan.tile_bytes is None else SplitField.of(model, ready, workload, plan)
