"""The shipped sparse U-Net on a CPU, growth and map building included: the built-in engine beside MinkowskiEngine.

sparse-convonet install-minkowski && python benchmarks/engines.py [POINTS...]
"""

import sys
from contextlib import contextmanager
from functools import partial
from itertools import product

import torch
from threadpoolctl import threadpool_info, threadpool_limits
from workload import afresh, difference, scan_of, seconds, unet_input

import sparse_convonet as scn
from sparse_convonet.sparse import load_engine

CORES = torch.get_num_threads()


@contextmanager
def threads(openmp, blas):
    """MinkowskiEngine builds maps on OpenMP's threads, and multiplies on those of its BLAS."""
    torch.set_num_threads(openmp)
    with threadpool_limits(blas, "blas"):
        yield
    torch.set_num_threads(CORES)


def unet(model, x, engine, backward):
    with torch.set_grad_enabled(backward):
        levels, _ = model.volume(afresh(x, engine))
    if backward:
        model.zero_grad()
        torch.autograd.backward([level.features for level in levels], [level.features.detach() for level in levels])
    return levels


def main(counts):
    model = scn.load_model(device="cpu")
    native, minkowski = (load_engine(name, model.device) for name in ("native", "minkowski"))
    for pool in threadpool_info():
        print(pool["filepath"], pool["version"] or "", pool.get("architecture", ""))
    choices = sorted({1, min(4, CORES), CORES})
    settings = list(product(choices, choices))

    print("\n| points | voxels | pass | built-in, s | MinkowskiEngine, s | its OpenMP, BLAS threads | speed-up |")
    print("| --- " * 7 + "|")
    for count in counts:
        x = unet_input(model, scan_of(count))
        if count == counts[0]:  # a warm-up too
            ours, theirs = (unet(model, x, engine, True)[-1].features for engine in (native, minkowski))
            assert difference(theirs, ours) < 1e-4
        for backward in (False, True):
            ours, theirs = seconds(partial(unet, model, x, native, backward), 5), {}
            for setting in settings:
                with threads(*setting):
                    theirs[setting] = seconds(partial(unet, model, x, minkowski, backward), 3 if count < 100_000 else 1)
            best, name = min(theirs, key=theirs.get), "forward and backward" if backward else "forward"
            times = f"{ours:.2f} | {theirs[best]:.2f} | {best[0]}, {best[1]} | {theirs[best] / ours:.1f}x"
            print(f"| {count:,} | {len(x.voxels):,} | {name} | {times} |", flush=True)
        settings = sorted(theirs, key=theirs.get)[:2]  # larger scans try the best two


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [20_000, 500_000])
