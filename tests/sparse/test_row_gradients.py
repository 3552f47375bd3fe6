"""Sums and gathers of rows, which are each other's gradients."""

import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from sparse_convonet.sparse import add_rows_, take_rows


def test_sums_and_gathers_of_rows_match_torch_and_can_be_differentiated_twice():
    generator = torch.Generator().manual_seed(0)
    totals, values = (torch.randn(n, 2, dtype=torch.float64, generator=generator, requires_grad=True) for n in (4, 6))
    rows, taken = torch.tensor([2, -1, 0, 2, 3, -1]), torch.tensor([3, 0, 3, 2, 1])

    def ours(totals, values):
        return take_rows(add_rows_(totals.clone(), rows, values), taken).square()

    assert_close(ours(totals, values), totals.index_add(0, rows[rows >= 0], values[rows >= 0])[taken].square())
    assert gradcheck(ours, (totals, values)) and gradgradcheck(ours, (totals, values))
