"""Muon (Jordan et al., 2024): momentum whose singular values are all set to one, which learns in fewer steps."""

import torch
from torch import Tensor, nn

from ..errors import InputError

MOMENTUM = 0.93


class Muon:
    """Unlike `torch.optim.Muon`, it takes kernels and biases, and needs no bfloat16, which most CPUs emulate slowly."""

    def __init__(self, model: nn.Module, weight_decay: float, state: dict[str, Tensor]) -> None:
        self.parameters, self.weight_decay = dict(model.named_parameters()), weight_decay
        self.state = {name: state.get(name, torch.zeros_like(p)).to(p.device) for name, p in self.parameters.items()}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients, then clear them."""
        if not nn.utils.clip_grad_norm_(self.parameters.values(), 1.0).isfinite():
            raise InputError("training has diverged: lower training.learning_rate")
        for name, parameter in self.parameters.items():
            if parameter.grad is not None:
                momentum = self.state[name].lerp_(parameter.grad, 1 - MOMENTUM)
                direction = orthogonalized(parameter.grad.lerp_(momentum, MOMENTUM))
                parameter.mul_(1 - rate * self.weight_decay).sub_(direction, alpha=rate)
                parameter.grad = None


def orthogonalized(update: Tensor) -> Tensor:
    """The nearest semi-orthogonal matrix, with inputs along one side and outputs along the other."""
    matrix = update.flatten(0, 1) if update.ndim == 3 else update.reshape(len(update), -1)  # 3: a sparse kernel
    is_tall = matrix.shape[0] >= matrix.shape[1]
    tall = matrix if is_tall else matrix.T
    gram = (tall.T @ tall).double()  # in float32, eigh fails on the denormals of a momentum that has decayed
    gram.diagonal().add_(1e-6 * gram.trace() + 1e-24)
    values, vectors = torch.linalg.eigh(gram)
    whitened = tall @ (vectors * values.rsqrt() @ vectors.T).to(tall)
    return (whitened if is_tall else whitened.T).reshape(update.shape)
