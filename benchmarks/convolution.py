"""One 3x3x3 layer on about 150,000 surface voxels, kernel map cached, beside spconv's CPU build.

pip install spconv && python benchmarks/convolution.py
"""

import timeit
from functools import partial

import spconv.pytorch as spconv
import torch

from sparse_convonet.sparse import Conv, Points, SparseTensor, cpu, keys, reference, voxelize


def milliseconds(function, repeat=9):
    function()
    return 1000 * min(timeit.repeat(function, number=1, repeat=repeat))


def surface_voxels(engine):
    """Three nested spheres, which meet the grid at every angle."""
    torch.manual_seed(0)
    directions = torch.nn.functional.normalize(torch.randn(3, 1_000_000, 3), dim=2)
    spheres = directions * torch.tensor([36, 52, 69])[:, None, None] + 70
    return voxelize(Points.of(spheres.flatten(0, 1)), engine)[0]


def spconv_layer(layer, x):
    """The same layer in spconv, with its map built."""
    channels = len(layer.bias)
    peer = spconv.SubMConv3d(channels, channels, 3, bias=False, indice_key="cached")
    peer.weight.copy_(layer.weight.permute(2, 0, 1).reshape(peer.weight.shape))
    coords, batch = keys.unpack(x.voxels.keys)
    indices = torch.column_stack([batch, coords]).int()
    mapped = peer(spconv.SparseConvTensor(x.features, indices, [140] * 3, 1)).replace_feature(x.features)
    return partial(peer, mapped)


@torch.no_grad()
def main():
    fused, plain = surface_voxels(cpu), surface_voxels(reference)
    pairs = int((cpu.convolution.neighbours(fused) >= 0).sum())
    mapping = milliseconds(partial(cpu.convolution.neighbours, fused))
    print(f"{len(fused):,} voxels, {pairs / len(fused):.1f} neighbours each, mapped in {mapping:.1f} ms\n")
    print("| channels | built-in, ms | GFLOP/s | PyTorch reference, ms | spconv, ms | speed-up over spconv |")
    print("| --- " * 6 + "|")
    for channels in (32, 64, 128):
        layer, features = Conv(channels, channels), torch.randn(len(fused), channels)
        x = SparseTensor(fused, features)
        runs = [partial(layer, x), partial(layer, SparseTensor(plain, features)), spconv_layer(layer, x)]
        ours, torch_only, peer = map(milliseconds, runs)
        rate = 2 * pairs * channels**2 / ours / 1e6
        print(f"| {channels} | {ours:.0f} | {rate:.0f} | {torch_only:.0f} | {peer:.0f} | {peer / ours:.1f}x |")


if __name__ == "__main__":
    main()
