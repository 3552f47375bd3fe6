import os

import pytest
import torch

from sparse_convonet.errors import InputError
from sparse_convonet.sparse import load_engine

os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported; benchmarks/gpu.py checks the kernels on a GPU


@pytest.fixture(scope="session")
def engine(request):
    """The engine that a test names. If it is not installed the test skips or, with REQUIRE_ENGINES set, fails."""
    try:
        return load_engine(request.param, torch.device("cpu"))
    except InputError as error:
        (pytest.fail if os.environ.get("REQUIRE_ENGINES") else pytest.skip)(str(error))
