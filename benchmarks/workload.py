"""What the benchmarks of engines share: a scan, the U-Net's input, and a clock."""

import time

import numpy as np
import torch

from sparse_convonet.data import generate_room, handheld
from sparse_convonet.models import prepare
from sparse_convonet.sparse import Points, SparseTensor, Voxels


def scan_of(count):
    """Exactly that many points of a hand-held scan of a generated room."""
    room, rays = generate_room(np.random.default_rng(3)), 2 * count
    while len(scan := handheld(np.random.default_rng(0), room, rays)) < count:
        rays *= 2
    return scan[np.random.default_rng(0).permutation(len(scan))[:count]]


@torch.no_grad()
def unet_input(model, scan):
    prepared = prepare(scan.points, scan.directions, finer=0)
    points, directions = Points.of(prepared.points.to(model.device)), prepared.directions.to(model.device)
    return model.pointnet(points, model.engine, directions, torch.zeros_like(directions))[0]


def afresh(x, engine):
    """The same tensor on an engine, with no map built."""
    return SparseTensor(Voxels(x.voxels.keys, x.voxels.cell, engine), x.features)


def seconds(function, repeat):
    """The shortest of several runs, each to the end of the work that it queued."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        function()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def difference(found, expected):
    """Relative, in the Euclidean norm."""
    return ((found.to(expected) - expected).norm() / expected.norm().clamp(min=1e-30)).item()
