"""Both formats of torch.save, against what was saved."""

import os
from collections import OrderedDict
from pickle import UnpicklingError

import numpy as np
import pytest
import torch

from sparse_convonet.models.dense.torch_files import read_state_dict

both_formats = pytest.mark.parametrize("zipped", [False, True])


@both_formats
def test_every_kind_of_tensor_is_read(tmp_path, zipped):
    whole = torch.randn(6, 5)
    state = torch.nn.BatchNorm1d(3).state_dict()
    state.update(whole=whole, view=whole[2:, 1::2].T, half=whole.half(), double=whole.double(), empty=torch.ones(0, 3))
    saved = {"optimizer": {"state": {7: OrderedDict(mean=torch.randn(4))}}, "model": state, "best": np.float64(0.8)}
    torch.save(saved, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    torch.testing.assert_close(read_state_dict(tmp_path / "a.pt", "model"), state, rtol=0, atol=0)


@both_formats
def test_no_code_runs(tmp_path, zipped):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": {}, "it": Payload()}, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UnpicklingError):
        read_state_dict(tmp_path / "a.pt", "model")
    assert not (tmp_path / "ran").exists()


def test_a_cut_file_is_refused(tmp_path):
    torch.save({"model": {"a": torch.ones(9)}}, path := tmp_path / "a.pt", _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(RuntimeError, match="out of bounds"):
        read_state_dict(path, "model")
