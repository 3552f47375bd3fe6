"""Rows that belong together, on any device."""

import torch
from torch import Tensor


def sum_by(groups: Tensor, values: Tensor, count: int) -> Tensor:
    """(count, ...) sums of the (N, ...) values that share one of the (N,) groups."""
    return values.new_zeros(count, *values.shape[1:]).index_add_(0, groups, values)


def components(links: Tensor, count: int) -> Tensor:
    """(count,) the lowest node that each node is connected to by (2, L) links."""
    lowest = torch.arange(count, device=links.device)
    while links.shape[1]:
        lowest.scatter_reduce_(0, links[0].maximum(links[1]), links[0].minimum(links[1]), "amin")
        while not torch.equal(lower := lowest[lowest], lowest):
            lowest = lower
        links = lowest[links]
        links = links[:, links[0] != links[1]]
    return lowest
