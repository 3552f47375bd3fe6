"""Checks and times every engine on a GPU, in one run. It goes on past a failure, and then exits with status 1.

pip install spconv-triton && python benchmarks/gpu.py
TRITON_INTERPRET=1 python benchmarks/gpu.py --tiny    # a rehearsal on the CPU, with spconv as the peer
"""

import copy
import sys
import time
import traceback
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from spconv_unet import SpconvUNet
from workload import afresh, difference, scan_of, seconds, unet_input

import sparse_convonet as scn
from sparse_convonet import training
from sparse_convonet.data import DataConfig, Stream
from sparse_convonet.meshing import Finish
from sparse_convonet.models import SparseConfig, SparseConvONet, prepare
from sparse_convonet.sparse import Points, SparseTensor, choose_device, load_engine, voxelize
from sparse_convonet.training import loader

TINY, CPU = "--tiny" in sys.argv, torch.device("cpu")
DEVICE, PEER = ("cpu", "spconv") if TINY else ("cuda", "spconv_triton")
POINTS, REPEAT, STEPS = (2000, 2, 4) if TINY else (200_000, 10, 300)
SMALL_DATA = {"rays": 30_000, "crop_voxels": 100, "queries": 100, "scans_in_memory": 1}
SMALL_MODEL = {"width": 8, "volume": [8, 8], "planes": [4], "compass": [8]}


def primitives(name):
    """Outputs and gradients against the CPU's kernels, in float32 and under autocast."""

    def results(engine, device, dtype):
        torch.manual_seed(0)
        points = Points.of(*(torch.rand(2, 40 if TINY else 20_000, 3) - 0.5) * (6 if TINY else 40)).to(device)
        fine, found = voxelize(points, engine)[0], []
        coarse = fine.parents()
        for source, target, c_in, c_out in [(fine, fine, 32, 32), (fine, coarse, 32, 64), (coarse, fine, 70, 5)]:
            shapes = (len(source), c_in), (27 if source is target else 8, c_in, c_out), (c_out,)
            inputs = features, weight, bias = [torch.randn(shape).to(device).requires_grad_() for shape in shapes]
            with torch.autocast(device.type, dtype, enabled=dtype is not None):
                out = engine.convolve(SparseTensor(source, engine.activate(features)), weight, bias, target)
                samples = engine.interpolate([SparseTensor(target, out)], points)
            found += [out, samples, *torch.autograd.grad(samples, inputs, torch.randn(samples.shape).to(device))]
        return found

    expected, device = results(load_engine("native", CPU), CPU, None), torch.device(DEVICE)
    halves = [torch.float16] if is_interpreted(name) else [torch.float16, torch.bfloat16]
    for dtype, tolerance in [(None, 1e-4), *((half, 3e-2) for half in halves)]:
        report_agreement(dtype or torch.float32, results(load_engine(name, device), device, dtype), expected, tolerance)


def whole_model(name):
    """Losses and the gradient of all weights against the CPU's."""

    def results(engine, device):
        torch.manual_seed(0)
        model = SparseConvONet(SparseConfig(**SMALL_MODEL if TINY else {}), engine).to(device)
        losses = torch.stack(list(model.losses(batch.to(device), guided=True).values()))
        return losses, torch.cat([grad.flatten() for grad in torch.autograd.grad(losses.sum(), [*model.parameters()])])

    batch = Stream(DataConfig(**SMALL_DATA if TINY else {"scans_in_memory": 1}), SparseConfig(), (0,)).batches(
        range(1)
    )[0]
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        report_agreement(torch.float32, results(name, torch.device(DEVICE)), results("native", CPU), 1e-4)


def report_agreement(dtype, found, expected, tolerance):
    worst = np.max(list(map(difference, found, expected)))
    print(f"  {dtype}: relative difference {worst:.1e}")
    assert worst < tolerance, f"more than {tolerance}"


def unet(name):
    """The U-Net with map building and without growth, beside the peer if that is installed."""
    model = scn.load_model(device=DEVICE, engine=name)
    x = unet_input(model, scan_of(POINTS))
    for dtype in (torch.float32,) if TINY or name == "minkowski" else (torch.float32, torch.float16):
        network, given = (
            copy.deepcopy(model.volume.unet).requires_grad_().to(dtype),
            x.with_features(x.features.to(dtype)),
        )
        runs = {name: partial(lambda n, g: n(afresh(g, model.engine))[0].features, network, given)}
        if find_spec(PEER):
            peer = SpconvUNet(import_module(f"{PEER}.pytorch"), network)
            runs[PEER] = partial(peer, given.features, *peer.layout(x.voxels))
        for label, run in runs.items():
            forward = seconds(torch.no_grad()(run), REPEAT)
            # spconv's CPU build has no backward pass without CUDA.
            both = np.nan if label == "spconv" else seconds(lambda run=run: run().mean().backward(), REPEAT)
            print(
                f"  {label}, {dtype}, {len(x.voxels):,} voxels: {1e3 * forward:.1f} ms, {1e3 * both:.1f} with backward"
            )
        if PEER in runs:
            report_agreement(dtype, [runs[PEER]()], [runs[name]().float()], 1e-4 if dtype == torch.float32 else 3e-2)


def training_steps(name):
    """Training in bfloat16: the time of a step after a warm-up, and the share of it spent waiting for data."""
    batches, waits, ends = loader.batches, [], []

    def timed_batches(*arguments):
        asked = time.perf_counter()
        for batch in batches(*arguments):
            waits.append(time.perf_counter() - asked)
            yield batch
            ends.append(asked := time.perf_counter())

    budget = {"minutes": None, "steps": STEPS, "guided_steps": STEPS // 2, "bfloat16": True, "validation_batches": 1}
    settings = {"engine": name, "training": budget} | ({"data": SMALL_DATA, "model": SMALL_MODEL} if TINY else {})
    with TemporaryDirectory() as folder, patch.object(loader, "batches", timed_batches):
        scn.load_model(training.train(training.Config(**settings), folder, DEVICE), "cpu")  # refused unless finite
    first = STEPS // 3
    total, waiting = ends[-1] - ends[first], sum(waits[first + 1 : len(ends)])
    print(f"  {1e3 * total / (len(ends) - 1 - first):.1f} ms a step, {waiting / total:.0%} of it waiting for data")


def room(name):
    """Bare points to a mesh, whole and by stage."""
    model, points = scn.load_model(device=DEVICE, engine=name), scan_of(POINTS).points
    on_cpu = scn.load_model(device="cpu")
    on_cpu.exact = True
    mesh, expected = scn.reconstruct(points, model), scn.reconstruct(points, on_cpu)
    preparing = partial(prepare, points, finer=model.config.finer)
    scan = preparing()
    stages = {
        "points to mesh": partial(scn.reconstruct, points, model),
        "preparing on the CPU": preparing,
        "encoding": partial(model.encode_prepared, scan),
        "meshing": partial(Finish(), model.encode_prepared(scan)),
    }
    times = ", ".join(f"{stage} {1e3 * seconds(run, REPEAT // 2):.0f} ms" for stage, run in stages.items())
    print(f"  {len(points):,} points, {len(mesh.faces):,} faces: {times}")
    assert abs(mesh.area / expected.area - 1) < 0.01, "the CPU makes another mesh"


def is_interpreted(name):
    return name == "triton" and TINY


def usable_engines():
    for name in ("reference", "triton", "minkowski"):  # on a GPU, `native` is the reference
        try:
            choose_device(DEVICE, name)
            yield name
        except scn.InputError as error:
            print(f"{name} is left out: {error}")


def main():
    if not TINY and not torch.cuda.is_available():
        sys.exit("There is no GPU; --tiny rehearses on the CPU.")
    print("CPU" if TINY else torch.cuda.get_device_name(), "with torch", torch.__version__)
    print(f"{PEER} is the peer" if find_spec(PEER) else f"{PEER} is left out: it is not installed")
    failures = []
    for name in usable_engines():
        for check in [primitives, whole_model, *([] if is_interpreted(name) else [unet, room, training_steps])]:
            print(title := f"{name}, {check.__name__}", flush=True)
            try:
                check(name)
            except Exception:
                traceback.print_exc()
                failures.append(title)
    sys.exit(f"Failed: {'; '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
