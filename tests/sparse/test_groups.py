"""The loops over rows, against SciPy, numpy and Python."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pretend_gpu import DEVICE, pretend_gpu
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from sparse_convonet.sparse import add_rows_, components, keys, sum_by, take_rows


@pytest.mark.parametrize("device", ["cpu", DEVICE])
@given(st.integers(0, 2**31), st.integers(1, 300), st.integers(0, 400))
def test_each_node_gets_the_lowest_of_its_component(device, seed, nodes, links):
    ends = np.random.default_rng(seed).integers(nodes, size=(2, links))
    labels = connected_components(coo_array((np.ones(links), tuple(ends)), (nodes, nodes)), directed=False)[1]
    with pretend_gpu():
        found = components(torch.from_numpy(ends.T).to(device), nodes).tolist()
    assert found == np.unique(labels, return_index=True)[1][labels].tolist()


@pytest.mark.parametrize("with_gradient", [False, True])
@given(st.integers(0, 2**31), st.integers(1, 20), st.integers(0, 100))
def test_sums_by_group_leave_out_rows_of_none(with_gradient, seed, count, rows):
    rng = np.random.default_rng(seed)
    groups, values = rng.integers(-1, count, rows), rng.normal(size=(rows, 2, 3))
    sums = sum_by(torch.from_numpy(groups), torch.tensor(values, requires_grad=with_gradient), count)
    assert sums.detach().numpy() == pytest.approx(np.stack([values[groups == g].sum(0) for g in range(count)]))


@given(st.sets(st.integers(-99, 99)), st.lists(st.lists(st.integers(-120, 120)).map(sorted), max_size=4))
def test_keys_are_found_in_any_runs(present, runs):
    present, wanted = sorted(present), [key for run in runs for key in run]
    found = keys.find(torch.tensor(present, dtype=torch.int64), torch.tensor(wanted, dtype=torch.int64))
    assert found.tolist() == [present.index(key) if key in present else -1 for key in wanted]


def test_sums_and_gathers_of_rows_match_torch_and_can_be_differentiated_twice():
    generator = torch.Generator().manual_seed(0)
    totals, values = (torch.randn(n, 2, dtype=torch.float64, generator=generator, requires_grad=True) for n in (4, 6))
    rows, taken = torch.tensor([2, -1, 0, 2, 3, -1]), torch.tensor([3, 0, 3, 2, 1])

    def ours(totals, values):
        return take_rows(add_rows_(totals.clone(), rows, values), taken).square()

    assert_close(ours(totals, values), totals.index_add(0, rows[rows >= 0], values[rows >= 0])[taken].square())
    assert gradcheck(ours, (totals, values)) and gradgradcheck(ours, (totals, values))
