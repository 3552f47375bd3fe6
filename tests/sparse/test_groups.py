"""Connected components against SciPy's."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sparse_convonet.sparse import components


@given(st.integers(0, 2**31), st.integers(1, 300), st.integers(0, 400))
def test_each_node_gets_the_lowest_of_its_component(seed, nodes, links):
    ends = np.random.default_rng(seed).integers(nodes, size=(2, links))
    labels = connected_components(coo_array((np.ones(links), tuple(ends)), (nodes, nodes)), directed=False)[1]
    assert (
        components(torch.from_numpy(ends), nodes).tolist() == np.unique(labels, return_index=True)[1][labels].tolist()
    )
