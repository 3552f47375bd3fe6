import torch
from hypothesis import given
from hypothesis import strategies as st

from sparse_convonet.sparse.numbering import Numbering

KEYS = st.lists(st.integers(0, 40) | st.integers(0, 2**63 - 1), max_size=200)


@given(st.lists(KEYS, max_size=5), KEYS)
def test_keys_are_numbered_as_a_dict_would(batches, wanted):
    ours, theirs = Numbering(), {}
    for batch in batches:
        numbers = ours.add(torch.tensor(batch, dtype=torch.int64))
        assert numbers.tolist() == [theirs.setdefault(key, len(theirs)) for key in batch]
    assert ours.keys.tolist() == list(theirs)
    wanted = torch.tensor(wanted, dtype=torch.int64)
    assert ours.find(wanted).tolist() == [theirs.get(key, -1) for key in wanted.tolist()]
    assert ours.new(wanted).tolist() == [key for key in dict.fromkeys(wanted.tolist()) if key not in theirs]
