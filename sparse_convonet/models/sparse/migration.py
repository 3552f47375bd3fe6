"""Sparse models in checkpoint format 1 ran in one pass, and oriented each normal on its own."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .config import SparseConfig
from .orientation import HIDDEN, INVARIANTS

FORMAT_1_LACKS = {"passes": 1, "trim": 2.6, "compass_planes": None}
FIT = 0.25  # of a cell's own plane, which lets its neighbours overrule a weak guess


def with_new_layers(config: SparseConfig, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The layers that format 1 lacks, set so that they add nothing but a constant rule for neighbours' agreement."""
    assert config.compass
    compass = config.compass[0]
    layers: dict[str, tuple[int, ...]] = {
        "compass.covariance": (6, compass),
        "compass.cells": (HIDDEN, compass),
        "compass.geometry": (HIDDEN, INVARIANTS),
        "compass.coefficients": (3, HIDDEN),
    }
    if config.volume and len(config.volume) > 1:
        layers |= {"volume.prior": config.volume[1::-1], "volume.errors": (2, config.volume[1])}
    if config.volume and config.planes:
        layers["context"] = config.volume[0], config.width
    zero = torch.zeros(())  # expanded, so that nothing is allocated whatever sizes the header claims
    added = {f"{name}.weight": zero.expand(shape) for name, shape in layers.items()}
    added |= {f"{name}.bias": zero.expand(shape[0]) for name, shape in layers.items()}
    return with_more_logits(weights) | added | _smooth_surfaces_agree()


def _smooth_surfaces_agree() -> dict[str, Tensor]:
    """One hidden unit fires for cells that are parallel and in one plane. The rest are random, so they can learn."""
    weight = 0.3 * torch.randn(HIDDEN, INVARIANTS, generator=torch.Generator().manual_seed(0))
    bias, coefficients = torch.zeros(HIDDEN), torch.zeros(3, HIDDEN)
    weight[0], bias[0], coefficients[0, 0] = pad(torch.tensor([2.0, -1]), (0, INVARIANTS - 2)), -4, 3
    layers = {"geometry.weight": weight, "geometry.bias": bias, "coefficients.weight": coefficients}
    return {f"compass.{name}": tensor for name, tensor in (layers | {"fit": torch.tensor([FIT])}).items()}


def with_more_logits(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Weights, or an optimizer's state, with zeros for the three logits that say which way seen surface faces."""
    last = {name: t for name, t in tensors.items() if name.startswith("decoder.2.") and t.ndim}
    return tensors | {name: pad(t, (0, 0) * (t.ndim - 1) + (0, 3)) for name, t in last.items()}
