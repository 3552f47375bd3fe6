"""The optimizers. Their state is a flat dict of tensors, so that a checkpoint can hold it."""

import torch
from torch import Tensor, nn

from ..errors import InputError


class Optimizer:
    def __init__(self, model: nn.Module, weight_decay: float, state: dict[str, Tensor]) -> None:
        self.parameters, self.weight_decay = dict(model.named_parameters()), weight_decay
        device = next(model.parameters()).device
        self.state = {name: tensor.to(device) for name, tensor in state.items()}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients, then clear them."""
        if not nn.utils.clip_grad_norm_(self.parameters.values(), 1.0).isfinite():
            raise InputError("training has diverged: lower training.learning_rate")
        for name, parameter in self.parameters.items():
            if parameter.grad is not None:
                parameter.mul_(1 - rate * self.weight_decay).sub_(self.direction(name, parameter.grad), alpha=rate)
                parameter.grad = None

    def direction(self, name: str, gradient: Tensor) -> Tensor:
        raise NotImplementedError

    def average(self, name: str, value: Tensor, memory: float) -> Tensor:
        """The running mean of that name, with one more value in it."""
        if name not in self.state:
            self.state[name] = torch.zeros_like(value)
        return self.state[name].lerp_(value, 1 - memory)


class Muon(Optimizer):
    """Momentum whose singular values are all set to one (Jordan et al., 2024), which learns in fewer steps.

    Unlike `torch.optim.Muon`, it takes kernels and biases, and needs no bfloat16, which most CPUs emulate slowly.
    """

    MOMENTUM = 0.93

    def direction(self, name: str, gradient: Tensor) -> Tensor:
        return orthogonalized(gradient.lerp_(self.average(name, gradient, self.MOMENTUM), self.MOMENTUM))


class Adam(Optimizer):
    """What the paper trains with."""

    def direction(self, name: str, gradient: Tensor) -> Tensor:
        def unbiased(key: str, value: Tensor, memory: float) -> Tensor:
            return self.average(key, value, memory) / self.average(f"{key}/weight", value.new_ones(()), memory)

        return unbiased(name, gradient, 0.9) / (unbiased(f"{name}/square", gradient.square(), 0.999).sqrt_() + 1e-8)


OPTIMIZERS = {"muon": Muon, "adam": Adam}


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
