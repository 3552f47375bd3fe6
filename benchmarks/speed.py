"""The tables and the plot of docs/benchmarks.md, on generated scenes. Needs Linux, Open3D and PyMeshLab.

python benchmarks/speed.py [--rooms 0.1 1 4 30] [--max-memory 4GB] [--plot docs/cost.png]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from math import ceil
from pathlib import Path

import numpy as np
import torch
import trimesh
from matplotlib.figure import Figure
from workload import seconds

import sparse_convonet as scn
from sparse_convonet.budget import BASE
from sparse_convonet.data import Stream, generate_room, handheld
from sparse_convonet.models import build_model
from sparse_convonet.sparse import low_precision
from sparse_convonet.training import Config
from sparse_convonet.training.optimizer import Muon

POINTS, NOISE, KINDS = 200_000, 0.008, 6  # of a room, and how many different rooms a building has
PITCH = np.array([7.4, 6.4, 3.6])
HERE, COMMAND = Path(__file__).parent, Path(sys.executable).with_name("sparse-convonet")
# A child inherits its parent's peak memory, so a small process in between does the measuring.
METER = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"


@cache
def room(number):
    """The points of a hand-held scan, and their directions to the sensor."""
    rng = np.random.default_rng(number)
    while True:
        generated = generate_room(rng)
        if (generated.size < PITCH - 0.3).all() and generated.size[:2].prod() > 20:
            scan = handheld(rng, generated, 1_000_000)
            scan = scan[np.flatnonzero(generated.contains(scan.surface, 0.1))[:POINTS]]
            if len(scan) == POINTS:
                return scan.surface + rng.normal(0, NOISE, scan.surface.shape), scan.directions


def building(rooms):
    """On two storeys. Less than one room is a thinner scan of the first."""
    side, parts = ceil((rooms / 2) ** 0.5), [room(number % KINDS) for number in range(ceil(rooms))]
    points = [xyz + PITCH * place for (xyz, _), place in zip(parts, np.ndindex(side, side, 2), strict=False)]
    return [np.concatenate(column)[: int(rooms * POINTS)] for column in (points, [sides for _, sides in parts])]


def metered(*command, **environment):
    """A new process's seconds, peak gigabytes and output."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", METER, *map(str, command)], env=os.environ | environment)
    *lines, kilobytes = output.splitlines()
    return time.perf_counter() - start, int(kilobytes) * 1024 / 1e9, lines


@torch.no_grad()
def windows(points):
    """The dense path's seconds and gigabytes, from one timed window. Its queries and meshing are left out."""
    model, xyz = build_model(Config.load("dense_windows").model).eval(), torch.from_numpy(points[:, [0, 2, 1]]).float()
    return one_window() * len(model.tiling(xyz)[1].flatten(0, 2)), (BASE + model.memory(xyz)) / 1e9


@cache
def one_window():
    model, xyz = build_model(Config.load("dense_windows").model).eval(), torch.from_numpy(room(0)[0]).float()
    return seconds(lambda: model.features(xyz[None], torch.ones(1, 3)), 1)


def table(*titles):
    print("\n|", " | ".join(titles), "|\n" + "| --- " * len(titles) + "|", flush=True)


def by_size(sizes, budget, folder):
    """For each method, rows of points, seconds and gigabytes."""
    peers = "Open3D with viewpoints", "Open3D", "PyMeshLab", "Dense windows, estimated"
    table("Points", "Ours", "`info`'s estimate", *peers)
    scan, mesh, sides, curves = folder / "scan.ply", folder / "mesh.ply", folder / "sides.npy", {}
    for rooms in sizes:
        points, directions = building(rooms)
        trimesh.PointCloud(points).export(scan)
        np.save(sides, directions)
        guess = json.loads(metered(COMMAND, "info", scan, "--max-memory", budget, "--json")[2][0])
        open3d, meshlab = ((sys.executable, HERE / script, scan, mesh) for script in ("poisson.py", "meshlab.py"))
        costs = {
            "ours": metered(COMMAND, "reconstruct", scan, "-o", mesh, "--max-memory", budget)[:2],
            None: (guess["seconds"], guess["memory_gb"]),
            "Open3D with viewpoints": metered(*open3d, sides)[:2] if rooms <= 40 else None,
            "Open3D": metered(*open3d)[:2] if rooms <= 1 else None,
            "PyMeshLab": metered(*meshlab)[:2] if rooms <= 4 else None,
            "dense windows, estimated": windows(points) if rooms <= 40 else None,
        }
        print(
            f"| {len(points):,} |", *("|" if c is None else f"{c[0]:,.1f} s, {c[1]:.1f} GB |" for c in costs.values())
        )
        for name, cost in costs.items():
            if name and cost:
                curves.setdefault(name, []).append((len(points), *cost))
    return curves


def plot(curves, path):
    figure = Figure((9, 3.6), layout="constrained")
    for column, (axes, unit) in enumerate(zip(figure.subplots(1, 2), ("seconds", "peak GB"), strict=True), start=1):
        for name, rows in curves.items():
            axes.loglog(*np.array(rows)[:, [0, column]].T, "o-", label=name)
        axes.set(xlabel="points", ylabel=unit)
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right", fontsize="small")
    figure.savefig(path, dpi=100)


def starting(folder):
    table("A new process", "Seconds")
    trimesh.PointCloud(room(0)[0]).export(folder / "room.ply")
    job = COMMAND, "reconstruct", folder / "room.ply", "-o", folder / "mesh.ply"
    empty, old = {"NUMBA_CACHE_DIR": str(folder / "cache")}, {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""}
    for title, command, environment, repeat in [
        ("`--help`", (COMMAND, "--help"), {}, 3),
        ("`import torch`", (sys.executable, "-c", "import torch"), {}, 3),
        ("The room, compiling the kernels", job, empty, 1),
        ("The room", job, empty, 3),
        ("The room on one thread", job, empty | {"OMP_NUM_THREADS": "1"}, 2),
        ("The room with kernels for SSE4 alone", job, empty | old, 2),
    ]:
        print(f"| {title} | {min(metered(*command, **environment)[0] for _ in range(repeat)):.1f} |", flush=True)


def querying():
    table("Million points a second", "`field.occupancy`", "`field.distance`", "`field.state`")
    points = room(0)[0]
    field = scn.load_model(device="cpu").encode(points)
    anywhere = np.random.default_rng(0).uniform(points.min(0), points.max(0), (2_000_000, 3))
    grid = np.stack(np.meshgrid(*np.linspace(points.min(0), points.max(0), 126).T, indexing="ij"), -1).reshape(-1, 3)
    for title, queries in {
        "At random in the room": anywhere,
        "On a grid": grid,
        "At the scan's points": points,
    }.items():
        times = [seconds(partial(ask, queries), 3) for ask in (field.occupancy, field.distance, field.state)]
        print(f"| {title} |", *(f"{len(queries) / spent / 1e6:.1f} |" for spent in times))


def training(steps=24):
    table("A step of `sparse_vol.yaml`", "Share of its time")
    config = Config.load("sparse_vol", ["data.scans_in_memory=4"])
    model, stream = scn.load_model(device="cpu").requires_grad_().train(), Stream(config.data, config.model, (0,))
    optimizer, spent = Muon(model, 0, {}), {"Network": 0, "Optimizer": 0}

    def network(batch):
        with low_precision():
            sum(model.losses(batch).values()).backward()

    for batch in stream.batches(range(4)):
        network(batch)
    start, batches = time.perf_counter(), stream.batches(range(4, 4 + steps))
    spent["Making data"] = time.perf_counter() - start
    for batch in batches:
        spent["Network"] += seconds(partial(network, batch), 1)
        spent["Optimizer"] += seconds(lambda: optimizer.step(1e-4), 1)
    for title, part in spent.items():
        print(f"| {title} | {part / sum(spent.values()):.0%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rooms", type=float, nargs="+", default=[0.1, 1, 4, 30], help=f"of {POINTS:,} points each")
    parser.add_argument("--max-memory", default="4GB")
    parser.add_argument("--plot", type=Path, default=Path("docs/cost.png"))
    options = parser.parse_args()
    querying()
    with tempfile.TemporaryDirectory() as temporary:
        starting(Path(temporary))
        plot(by_size(options.rooms, options.max_memory, Path(temporary)), options.plot)
    training()
