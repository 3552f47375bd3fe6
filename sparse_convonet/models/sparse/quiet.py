"""Small first weights. Muon's steps have a fixed size, so a loud random field would take hundreds to unlearn."""

import torch
from torch import nn


def quiet[Layer: nn.Module](layer: Layer, gain: float = 0.3) -> Layer:
    with torch.no_grad():
        for weight in layer.parameters():
            weight.mul_(gain)
    return layer
