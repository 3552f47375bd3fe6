"""The shipped sparse U-Net on a CPU, growth and map building included: the built-in engine beside MinkowskiEngine.

sparse-convonet install-minkowski && python benchmarks/engines.py [--blas LIBRARY...]

The built-in forward pass is in 16-bit integers, as in inference. All else is in float32.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import torch
from workload import afresh, difference, scan_of, seconds, unet_input

import sparse_convonet as scn
from sparse_convonet.sparse import SparseTensor, Voxels, load_engine, low_precision

PASSES = {"forward": False, "forward and backward": True}


class Setting(NamedTuple):
    """MinkowskiEngine builds maps on OpenMP's threads, and multiplies on those of its BLAS."""

    library: str  # loaded ahead of the OpenBLAS that it is built with
    openmp: int
    blas: int

    def __str__(self):
        return f"{'/'.join(Path(self.library).parts[-2:]) or 'OpenBLAS'}, {self.openmp}, {self.blas}"

    def time(self, *arguments):
        """In a process of its own, because libraries read their settings once."""
        threads = {f"{name}_NUM_THREADS": str(self.blas) for name in ("OPENBLAS", "BLIS", "MKL")}
        environment = {"LD_PRELOAD": self.library, "MKL_THREADING_LAYER": "GNU", **threads}
        with patch.dict(os.environ, environment), ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(time_unet, "minkowski", self.openmp, *arguments).result()


def unet(model, x, backward):
    with torch.set_grad_enabled(backward), low_precision(not backward):
        levels = [level.features for level in model.volume(afresh(x, model.engine)).volumes]
    if backward:
        model.zero_grad()
        torch.autograd.backward(levels, [level.detach() for level in levels])
    return levels


def time_unet(engine, threads, keys, features, passes, repeat):
    """Seconds for each pass, after a warm-up that also shows the engine to be right."""
    torch.set_num_threads(threads)
    model, reference = (scn.load_model(device="cpu", engine=name).requires_grad_() for name in (engine, "reference"))
    x, few = (SparseTensor(Voxels(keys[:n], (1, 1, 1), model.engine), features[:n]) for n in (None, 100))
    assert difference(unet(model, few, True)[-1], unet(reference, few, False)[-1]) < 1e-4
    return {name: seconds(partial(unet, model, x, PASSES[name]), repeat) for name in passes}


def main(points, blas):
    model, cores = scn.load_model(device="cpu"), torch.get_num_threads()
    load_engine("minkowski", model.device)
    threads = sorted({(cores, cores), (cores, 1), (1, 1)})
    settings = [Setting(library, *pair) for library in ["", *map(os.path.abspath, blas)] for pair in threads]
    trials = dict.fromkeys(settings, PASSES)

    print(
        "| points | voxels | pass | built-in, s | MinkowskiEngine, s | its BLAS, OpenMP and BLAS threads | speed-up |"
    )
    print("| --- " * 7 + "|")
    for count in points:
        x = unet_input(model, scan_of(count))
        repeat = 2 if count < 100_000 else 1
        ours = time_unet("native", cores, x.voxels.keys, x.features, PASSES, repeat)
        theirs = {
            setting: setting.time(x.voxels.keys, x.features, passes, repeat) for setting, passes in trials.items()
        }
        trials = {}
        for name in PASSES:
            ranked = sorted((times[name], setting) for setting, times in theirs.items() if name in times)
            (best, setting), place = ranked[0], f"{count:,} | {len(x.voxels):,} | {name}"
            print(f"| {place} | {ours[name]:.2f} | {best:.2f} | {setting} | {best / ours[name]:.1f}x |", flush=True)
            for _, setting in ranked[:2]:  # the next scan tries the best two
                trials.setdefault(setting, []).append(name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[20_000, 500_000])
    parser.add_argument("--blas", nargs="+", default=[], help="other CBLAS libraries to try, such as BLIS's or MKL's")
    main(**vars(parser.parse_args()))
