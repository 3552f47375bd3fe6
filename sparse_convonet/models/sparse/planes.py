"""Dense xy, xz and yz feature planes.

One projection of a whole building would mix its rooms and storeys. So space is cut into cubes, and each cube that
holds points gets three planes of its own. A pixel is then a voxel as deep as its cube, and queries read pixels as
they read any other voxels: bilinearly within a plane, and fading into the next cube's plane without a seam.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, pad

from ...sparse import SLOPE, SparseTensor, Voxels, average, keys, take_rows, voxelize
from .quiet import quiet

RESOLUTION = 32  # pixels along a cube's side
MIN_VOXELS = 8  # in a cube that gets planes, so that stray points cost little
GPU_IMAGES = 64  # a stack is padded to a multiple, because cuDNN plans anew for each shape


class Planes(nn.Module):
    def __init__(self, channels_in: int, channels: Sequence[int], width: int, pixel: int) -> None:
        super().__init__()
        self.pixel = pixel
        self.embed = nn.Linear(channels_in, channels[0])
        self.unet = UNet2d(channels)
        self.read = quiet(nn.Linear(channels[0], width, bias=False))

    def forward(self, x: SparseTensor) -> list[SparseTensor]:
        centres, engine = x.voxels.centres, x.voxels.engine
        cubes, rows = voxelize(centres, engine, (self.pixel * RESOLUTION,) * 3)
        filled = torch.bincount(rows) >= MIN_VOXELS
        cubes = Voxels(cubes.keys[filled], cubes.cell, engine)
        kept = filled[rows].nonzero()[:, 0]
        centres, features = centres[kept], take_rows(self.embed(x.features), kept)

        planes, orders, images = [], [], []
        for axis in range(3):
            shape = [1 if a == axis else RESOLUTION for a in range(3)]
            cell = tuple(self.pixel * RESOLUTION // count for count in shape)
            ordered, order = _pixel_keys(cubes, shape).sort()
            pixels = Voxels(ordered, cell, engine)
            rows = pixels.rows_of(centres)
            planes.append(pixels)
            orders.append(order)
            images.append(average(features, order[rows], len(pixels)))

        stack = torch.cat(images).view(3 * len(cubes), RESOLUTION, RESOLUTION, features.shape[1])
        padded = pad(stack, (0,) * 7 + (-len(stack) % GPU_IMAGES,)) if stack.is_cuda else stack
        outputs = self.read(self.unet(padded.movedim(3, 1)).movedim(1, 3)[: len(stack)]).flatten(0, 2).tensor_split(3)
        return [SparseTensor(p, take_rows(out, o)) for p, o, out in zip(planes, orders, outputs, strict=True)]


def _pixel_keys(cubes: Voxels, shape: list[int]) -> Tensor:
    """The (len(cubes) * RESOLUTION**2,) keys of one plane's pixels, image after image."""
    coords, batch = keys.unpack(cubes.keys)
    within = torch.cartesian_prod(*(torch.arange(count, device=coords.device) for count in shape))
    return (keys.pack(coords * (within[-1] + 1), batch)[:, None] + keys.shift(within)).flatten()


class UNet2d(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(nn.Conv2d(level, level, 3, padding=1) for level in channels)
        self.decoders = nn.ModuleList(nn.Conv2d(level, level, 3, padding=1) for level in channels)
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(channels))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, stride=2) for fine, coarse in pairwise(channels))

    def forward(self, x: Tensor, level: int = 0) -> Tensor:
        """(B, C, H, W) to the same shape."""
        x = x + self.encoders[level](leaky_relu(x, SLOPE))
        if level < len(self.downs):
            x = x + self.ups[level](self(self.downs[level](x), level + 1))
        return x + self.decoders[level](leaky_relu(x, SLOPE))
