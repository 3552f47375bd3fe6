"""The optimizers. Their state is a flat dict of tensors, so that a checkpoint can hold it."""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ..errors import InputError

# Odd quintics that take singular values to one: the first lifts small ones fastest, and the second converges.
NEWTON_SCHULZ = 5 * [(3.4445, -4.775, 2.0315)] + 3 * [(15 / 8, -10 / 8, 3 / 8)]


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
        gradients = {name: weight.grad for name, weight in self.parameters.items() if weight.grad is not None}
        weights: list[Tensor] = [self.parameters[name] for name in gradients]
        torch._foreach_mul_(weights, 1 - rate * self.weight_decay)
        self.descend(weights, gradients, rate)
        for weight in weights:
            weight.grad = None

    def descend(self, weights: list[Tensor], gradients: dict[str, Tensor], rate: float) -> None:
        raise NotImplementedError

    def buffers(self, gradients: dict[str, Tensor], suffix: str = "") -> list[Tensor]:
        """A tensor of the state for each gradient, which begins as zeros."""
        for name, gradient in gradients.items():
            if name + suffix not in self.state:
                self.state[name + suffix] = torch.zeros_like(gradient)
        return [self.state[name + suffix] for name in gradients]


class Muon(Optimizer):
    """Momentum whose singular values are all set to one (Jordan et al., 2024), which learns in fewer steps.

    Unlike `torch.optim.Muon`, it takes kernels and biases, and needs no bfloat16, which most CPUs emulate slowly.
    """

    MOMENTUM = 0.93

    def descend(self, weights: list[Tensor], gradients: dict[str, Tensor], rate: float) -> None:
        momenta, updates = self.buffers(gradients), list(gradients.values())
        torch._foreach_lerp_(momenta, updates, 1 - self.MOMENTUM)
        torch._foreach_lerp_(updates, momenta, self.MOMENTUM)
        torch._foreach_sub_(weights, orthogonalized(updates), alpha=rate)


class Adam(Optimizer):
    """What the paper trains with."""

    def __init__(self, model: nn.Module, weight_decay: float, state: dict[str, Tensor]) -> None:
        super().__init__(model, weight_decay, {key: value for key, value in state.items() if "/weight" not in key})
        for name, parameter in self.parameters.items():
            if (correction := state.get(f"{name}/square/weight")) is not None:  # format 1 has 1 - 0.999**steps
                steps = (1 - correction).clamp(min=1e-7).log() / math.log(0.999)
                self.state[f"{name}/steps"] = steps.round().to(parameter.device)

    def descend(self, weights: list[Tensor], gradients: dict[str, Tensor], rate: float) -> None:
        scalars = {name: gradient.new_zeros(()) for name, gradient in gradients.items()}
        means, squares = self.buffers(gradients), self.buffers(gradients, "/square")
        state = means, squares, [], self.buffers(scalars, "/steps")
        options = {"lr": rate, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
        adam(weights, list(gradients.values()), *state, fused=True, amsgrad=False, maximize=False, **options)


OPTIMIZERS = {"muon": Muon, "adam": Adam}


def orthogonalized(updates: Sequence[Tensor]) -> list[Tensor]:
    """The nearest semi-orthogonal matrix to each, with inputs along one side and outputs along the other."""
    results, by_rank = list(updates), defaultdict(list)
    matrices = [u.flatten(0, 1) if u.ndim == 3 else u.reshape(len(u), -1) for u in updates]  # 3: a sparse kernel
    for index, matrix in enumerate(matrices):
        by_rank[min(matrix.shape)].append(index)
    for rank, indices in by_rank.items():  # together, since a GPU's time goes in launches
        talls = [matrices[i] if matrices[i].shape[1] == rank else matrices[i].T for i in indices]
        roots = _inverse_roots(torch.stack([tall.T @ tall for tall in talls]))
        for i, root in zip(indices, roots, strict=True):
            matrix = matrices[i]
            results[i] = (matrix @ root if matrix.shape[1] == rank else root @ matrix).view(updates[i].shape)
    return results


def _inverse_roots(grams: Tensor) -> Tensor:
    """Of (B, R, R) Gram matrices, whose eigenvalues are first raised by a millionth of their sum."""
    identity = torch.eye(grams.shape[1], dtype=torch.float64, device=grams.device)
    traces = grams.double().diagonal(0, 1, 2).sum(1)[:, None, None] + 1e-24
    rest, roots = grams / traces + 1e-6 * identity, identity * traces.rsqrt()
    for a, b, c in NEWTON_SCHULZ:
        factor = rest.baddbmm(rest, rest, beta=b, alpha=c).add_(identity, alpha=a)
        roots, rest = roots @ factor, factor @ rest @ factor
    return roots.to(grams.dtype)
