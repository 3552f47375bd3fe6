"""Our sparse U-Net, with its weights, in the layers of spconv or spconv-triton. They cannot grow voxels."""

import torch
from torch import nn

from sparse_convonet.sparse import keys
from sparse_convonet.sparse.reference import activate


class SpconvUNet(nn.Module):
    def __init__(self, spconv, unet):
        super().__init__()
        self.spconv = spconv

        def copy(kind, conv, size, key, **options):
            layer = kind(*conv.weight.shape[1:], size, indice_key=key, bias=conv.bias.is_cuda, **options)
            layer.weight.data = conv.weight.data.permute(2, 0, 1).reshape(layer.weight.shape).contiguous()
            # spconv's CPU build, which stands in where there is no GPU, cannot add a bias itself.
            setattr(layer, "bias" if conv.bias.is_cuda else "late_bias", nn.Parameter(conv.bias.data.clone()))
            return layer

        def residuals(blocks):
            return nn.ModuleList(
                nn.ModuleList(copy(spconv.SubMConv3d, conv, 3, f"same{i}") for conv in (block.first, block.second))
                for i, block in enumerate(blocks)
            )

        self.encoders, self.decoders = residuals(unet.encoders), residuals(unet.decoders)
        self.downs = nn.ModuleList(
            copy(spconv.SparseConv3d, c, 2, f"step{i}", stride=2) for i, c in enumerate(unet.downs)
        )
        self.ups = nn.ModuleList(copy(spconv.SparseInverseConv3d, c, 2, f"step{i}") for i, c in enumerate(unet.ups))

    def layout(self, voxels):
        """Indices and the shape of a grid that holds them, in whole voxels of the coarsest level."""
        (coords, batch), side = keys.unpack(voxels.keys), 2 ** len(self.downs)
        coords = coords - coords.amin(0) // side * side
        return torch.column_stack([batch, coords]).int(), ((coords.amax(0) // side + 1) * side).tolist()

    def forward(self, features, indices, shape):
        """The finest level's features."""
        x, skips = _residual(self.encoders[0], self.spconv.SparseConvTensor(features, indices, shape, 1)), []
        for down, encoder in zip(self.downs, self.encoders[1:], strict=True):
            skips.append(x.features)
            x = _residual(encoder, _convolve(down, x))
        x = _residual(self.decoders[-1], x)
        for up, decoder in zip(self.ups[::-1], self.decoders[-2::-1], strict=True):
            x = _convolve(up, x)
            x = _residual(decoder, x.replace_feature(x.features + skips.pop()))
        return x.features


def _convolve(layer, x):
    x = layer(x)
    return x if layer.bias is not None else x.replace_feature(x.features + layer.late_bias)


def _residual(layers, x):
    branch = x
    for layer in layers:
        branch = _convolve(layer, branch.replace_feature(activate(branch.features)))
    return branch.replace_feature(x.features + branch.features)
