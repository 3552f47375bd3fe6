import gc
import os
from pathlib import Path
from types import SimpleNamespace

# Workers share the cores, so BLAS keeps to one thread and no thread spins. Both are read when the libraries load.
os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive")
os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # as in the commands
os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported; benchmarks/gpu.py checks the kernels on a GPU

import numpy as np
import pytest
import torch
from hypothesis import settings

from sparse_convonet import InputError, compiling
from sparse_convonet.data.scenes.solids import Scene, block, rod
from sparse_convonet.sparse import load_engine

ROOM = np.array([3.6, 3.0, 2.4])

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
compiling._Notice.given = True  # or it would turn up in the output of whichever test came first


def pytest_collection_finish():
    gc.freeze()  # or each full collection would search all that the libraries imported


def pytest_runtest_setup(item):
    threads = 2 if item.get_closest_marker("threaded") else 1
    torch.set_num_threads(threads)
    os.environ["OMP_NUM_THREADS"] = str(threads)  # for the processes that the test starts


@pytest.fixture(scope="session")
def engine(request):
    """The engine that a test names. If it is not installed the test skips or, with REQUIRE_ENGINES set, fails."""
    try:
        return load_engine(request.param, torch.device("cpu"))
    except InputError as error:
        (pytest.fail if os.environ.get("REQUIRE_ENGINES") else pytest.skip)(str(error))


@pytest.fixture
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real scans in ../shared")
    return folder


@pytest.fixture
def cpu_build(monkeypatch):
    """The program's size with torch's CPU build, whichever build is installed."""
    monkeypatch.setattr("sparse_convonet.budget.PROGRAM", 450e6)
    for module in ("budget", "tiling.costs", "reconstruction.framing"):
        monkeypatch.setattr(f"sparse_convonet.{module}.BASE", 560e6)


@pytest.fixture(scope="session")
def tiny_settings():
    """Overrides for a model and data small enough to train in a test."""
    model = ["model.width=16", "model.volume=[16, 16, 16]", "model.planes=[4, 4]", "model.compass=[16, 16]"]
    model += ["model.compass_planes=[4]", "model.passes=2"]
    data = ["data.rays=30000", "data.crop_voxels=300", "data.queries=500", "data.scans_in_memory=3"]
    return [*model, *data, "training.validation_batches=2"]


@pytest.fixture(scope="session")
def room():
    """A small sealed room with a cupboard and a table, which no generator made: its scene and a noisy scan."""
    shell = [
        block(np.where(np.arange(3) == axis, side, -0.2), np.where(np.arange(3) == axis, side + 0.2, ROOM + 0.2))
        for axis in range(3)
        for side in (-0.2, ROOM[axis])
    ]
    legs = [rod((x, y, 0), (x, y, 0.7), 0.05) for x in (2.1, 2.9) for y in (0.5, 1.1)]
    scene = Scene([*shell, *legs, block((2, 0.4, 0.7), (3, 1.2, 0.74)), block((0.5, 1.6, 0), (1.5, 2.4, 0.9))])
    rng = np.random.default_rng(0)
    eyes = rng.uniform((0.2, 0.2, 1.1), (3.4, 2.8, 2), (30, 3))
    hits = []
    for eye in eyes:
        rays = rng.normal(size=(2000, 3))
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        depths, normals = scene.cast(eye, rays)
        hits.append((eye + depths[:, None] * rays, normals))
    surface, normals = np.concatenate(hits, axis=1)
    points = surface + rng.normal(0, 0.006, surface.shape)
    return SimpleNamespace(scene=scene, size=ROOM, surface=surface, normals=normals, points=points)
