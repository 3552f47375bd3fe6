"""How a model does on held-out scenes, which are the same for every seed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from ..data import CubeStream, Stream
from ..data.unit_cube.examples import Trial
from ..models import Model
from .config import Config

SEED = 1, 0
THRESHOLDS = np.arange(1, 20) / 20


def validator(config: Config) -> Callable[[Model], dict[str, float]]:
    """Its results begin with `loss`, by which the best checkpoint is chosen."""
    count, data = config.training.validation_batches, config.data
    if data.source == "simulated":
        data = data.model_copy(update={"scans_in_memory": 1, "examples_per_scan": 2, "scans_share": 1})
        held_out = Stream(data, config.model, SEED, validation=True)
        return partial(_losses, held_out.batches(range(count)))
    stream = CubeStream(data, config.model, SEED, "val")
    if not (config.model.takes_any_scan or config.model.trains_on_crops):
        return partial(_overlap, stream.trials(count))
    return partial(_losses, stream.batches(range(count)))


@torch.no_grad()
def _losses(batches: list[Any], model: Model) -> dict[str, float]:
    results = [model.losses(batch.to(model.device)) for batch in batches]
    means = {name: sum(result[name].item() for result in results) / len(results) for name in results[0]}
    return {"loss": sum(means.values()), **means}


@torch.no_grad()
def _overlap(trials: list[Trial], model: Model) -> dict[str, float]:
    """The field's mean IoU, at the threshold that suits it best."""
    ious = np.zeros(len(THRESHOLDS))
    for trial in trials:
        solid = model.encode(trial.inputs).occupancy(trial.queries) > THRESHOLDS[:, None]
        ious += (solid & trial.occupied) @ trial.weights / np.maximum((solid | trial.occupied) @ trial.weights, 1)
    iou = float(ious.max()) / len(trials)
    return {"loss": 1 - iou, "iou": iou, "threshold": float(THRESHOLDS[ious.argmax()])}
