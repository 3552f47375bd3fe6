"""One sign for each node of a graph, from evidence about single nodes and about pairs."""

import torch
from torch import Tensor

from ...sparse import components, keys, sum_by

THRESHOLDS = (7, 5, 4, 3, 2, 1.4, 1, 0.6, 0.3, 0.1)  # logits: pieces join across the surest borders first
ROUNDS = 4  # of joining, at each


def consistent_signs(own: Tensor, links: Tensor, agreement: Tensor) -> Tensor:
    """(C,) signs from (C,) logits that each is positive, and (L,) logits that the ends of (2, L) links are equal.

    This is Borůvka's algorithm with average linkage. Neighbouring nodes err together, so evidence is averaged and not
    summed. Each piece that remains takes the sign that its nodes prefer.
    """
    signs, pieces = torch.ones_like(own), torch.arange(len(own), device=own.device)
    nodes = torch.stack([own, signs], dim=1)  # for each piece, the sum of its logits and their number
    borders = torch.stack([agreement * agreement.abs(), agreement.abs() + 0.1], dim=1)  # a link in doubt counts little
    for threshold in THRESHOLDS:
        for _ in range(ROUNDS):
            a, b = (nodes[:, 0] / nodes[:, 1])[links]
            evidence = borders[:, 0] / borders[:, 1] + 2 * ((a / 2).tanh() * (b / 2).tanh()).atanh()
            chosen = _strongest(evidence.abs(), links, len(nodes), threshold)
            if not len(chosen):
                break
            flips, joined, count = _join(links[:, chosen], evidence[chosen] < 0, len(nodes))
            signs, pieces = signs * flips[pieces], joined[pieces]
            nodes[:, 0] *= flips
            borders[:, 0] *= flips[links].prod(0)
            nodes, (low, high) = sum_by(joined, nodes, count), joined[links].aminmax(dim=0)
            apart = (low != high).nonzero()[:, 0]
            pairs, rows = keys.grouped((low * count + high)[apart])
            links, borders = torch.stack([pairs // count, pairs % count]), sum_by(rows, borders[apart], len(pairs))
    return signs.where(nodes[pieces, 0] >= 0, -signs)


def _strongest(strengths: Tensor, links: Tensor, count: int, threshold: float) -> Tensor:
    """The rows of the links that are some piece's strongest. Their rows break ties, so they form no cycle."""
    rows = (strengths > threshold).nonzero()[:, 0]
    ranks = ((1024 * strengths[rows]).long() << 40) + rows
    best = ranks.new_full((count,), -1).scatter_reduce(0, links[:, rows].flatten(), ranks.repeat(2), "amax")
    return best[best >= 0] & (1 << 40) - 1


def _join(links: Tensor, opposed: Tensor, count: int) -> tuple[Tensor, Tensor, int]:
    """Each node's (count,) sign within its tree of links, that tree's number, and how many there are."""
    # Node 2i is node i as it is, and 2i + 1 is it reversed.
    pairs = torch.stack([2 * links[0], 2 * links[1] + opposed], dim=1)
    lowest = components(torch.cat([pairs, pairs ^ 1]), 2 * count)[::2]
    roots, trees = keys.grouped(lowest >> 1)
    return 1.0 - 2 * (lowest & 1), trees, len(roots)
