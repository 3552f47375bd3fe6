"""The dense models: ours against a plain implementation, and sliding windows against the sparse model.

python benchmarks/dense.py
"""

from functools import partial

import torch
from torch.nn.functional import grid_sample
from workload import scan_of, seconds

import sparse_convonet as scn
from sparse_convonet.io import upright
from sparse_convonet.models import build_model
from sparse_convonet.models.dense.encoder import axes_of
from sparse_convonet.training import Config


def plain(model, points, queries):
    """The same network as the paper describes it: channels first, pooling in full grids, one plane at a time."""
    config, grids = model.config, []
    for axes in axes_of(config):
        side, slack = (config.planes.resolution, 1e-5) if len(axes) == 2 else (config.volume.resolution, 1e-3)
        here, there = (xyz[..., axes] / (1 + config.padding + slack) + 0.5 for xyz in (points, queries))
        index = ((here * side).long() * side ** torch.arange(len(axes))).sum(2)[:, None]
        grids.append(([side] * len(axes), index.expand(-1, config.width, -1), 2 * there - 1))

    def scatter(x, shape, index, how):
        empty = x.new_zeros(len(x), config.width, torch.Size(shape).numel())
        return empty.scatter_reduce(2, index, x.mT, how, include_self=False)

    def pool(x):
        return sum(scatter(x, shape, index, "amax").gather(2, index) for shape, index, _ in grids).mT

    x, features = model.pointnet.out(model.pointnet(points, pool)), 0
    for shape, index, places in grids:
        unet = model.grids.planes if len(shape) == 2 else model.grids.volume
        values = unet(scatter(x, shape, index, "mean").unflatten(2, shape))
        places = places.view(len(x), *[1] * (len(shape) - 1), -1, len(shape))
        features = features + grid_sample(values, places, padding_mode="border", align_corners=True).flatten(2).mT
    return model.decoder(queries, features)


def ours(model, points, queries):
    return model.decode(model.features(points), queries)


def with_backward(implementation, *arguments):
    implementation(*arguments).sum().backward()


def against_plain():
    print("| config | forward: ours, s | plain, s | with backward: ours, s | plain, s |\n" + "| --- " * 5 + "|")
    points, queries = torch.rand(1, 10_000, 3) - 0.5, torch.rand(1, 2048, 3) - 0.5
    for name in ("dense_triplane", "dense_grid32", "dense_grid64"):
        arguments = build_model(Config.load(name).model), points, queries
        with torch.no_grad():
            torch.testing.assert_close(ours(*arguments), plain(*arguments), atol=1e-4, rtol=0)
            times = [seconds(partial(implementation, *arguments), 2) for implementation in (ours, plain)]
        times += [seconds(partial(with_backward, implementation, *arguments), 2) for implementation in (ours, plain)]
        print(f"| {name} |", *(f"{value:.2f} |" for value in times), flush=True)


@torch.no_grad()
def against_windows(points):
    """One window is timed, since all cost the same. Their queries and meshing are left out, in their favour."""
    sparse, dense = scn.load_model(device="cpu"), build_model(Config.load("dense_windows").model).eval()
    scn.reconstruct(points[:5000], sparse)
    whole = seconds(lambda: scn.reconstruct(points, sparse, voxel_size=dense.config.voxel_size), 2)
    xyz = torch.from_numpy((points - points.mean(0)) @ upright("z", "y").T).float()
    count = len(dense.tiling(xyz)[1].flatten(0, 2))
    dense.features(xyz[None], torch.zeros(1, 3), 16)
    window = seconds(lambda: dense.features(xyz[None], torch.zeros(1, 3)), 1)
    print(f"\n{len(points):,} points at 2 cm. Sparse, points to mesh: {whole:.2f} s.")
    print(f"Windows: {count} x {window:.1f} s = {count * window:.0f} s, which is {count * window / whole:.0f}x.")


if __name__ == "__main__":
    against_plain()
    against_windows(scan_of(200_000).points.astype(float))
