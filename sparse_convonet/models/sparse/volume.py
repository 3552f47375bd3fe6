"""The feature volume: a U-Net that grows a band of voxels around the surface, and prunes the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ...sparse import Points, SparseTensor, Voxels, keys
from .unet import SparseUNet

KEEP_ABOVE = -1.0  # a logit: a missing voxel costs more than a spare one
MAX_GROWTH = 24  # children for each parent with points. A band needs about ten; a half-trained model would fill space


@dataclass(frozen=True)
class Growth:
    """One level's choice among its voxels' children."""

    parents: Voxels
    logits: Tensor  # (len(parents), 8)

    def choice(self, most: int) -> Tensor:
        """(len(parents), 8): the likely children, but no more than `most`."""
        likely = self.logits > KEEP_ABOVE
        return likely if likely.sum() <= most else self.logits > self.logits.flatten().topk(most + 1).values[-1]

    def truth(self, surface: Points) -> Tensor:
        """(len(parents), 8): whether each child is among the eight voxels that some surface point reads."""
        lowest = keys.pack((surface.xyz / (self.parents.cell[0] / 2) - 0.5).floor().long(), surface.batch)
        band = keys.distinct(keys.spread(keys.distinct(lowest), keys.CORNERS))
        return keys.find(band, self.parents.child_keys) >= 0

    def loss(self, surface: Points) -> Tensor:
        total = binary_cross_entropy_with_logits(self.logits, self.truth(surface).float(), reduction="sum")
        return total / max(self.logits.numel(), 1)


class Volume(nn.Module):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.unet = SparseUNet(channels)
        self.keep = nn.ModuleList(nn.Linear(parent, 8) for parent in channels[1:])
        self.read = nn.ModuleList(nn.Linear(level, width, bias=False) for level in channels)

    def forward(self, x: SparseTensor, guide: Points | None = None) -> tuple[list[SparseTensor], list[Growth]]:
        """What queries read at each level, and how the band grew. True surface points, if given, steer the band."""
        history = []

        def grow(level: int, parent: SparseTensor, scanned: Voxels) -> Voxels:
            growth = Growth(parent.voxels, self.keep[level](parent.features))
            history.append(growth)
            keep = growth.choice(MAX_GROWTH * len(scanned)) if guide is None else growth.truth(guide)
            return parent.voxels.children(keep)

        levels = zip(self.read, self.unet(x, grow), strict=True)
        return [level.with_features(read(level.features)) for read, level in levels], history
