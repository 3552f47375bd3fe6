"""The feature volume: a U-Net that grows a band of voxels around the surface, and prunes the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ...sparse import Points, SparseTensor, Voxels, keys
from .quiet import quiet
from .unet import SparseUNet

KEEP_ABOVE = -1.0  # a logit: a missing voxel costs more than a spare one
USUAL_LOG_ERROR = -2.5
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


@dataclass(frozen=True)
class Features:
    """What one pass makes of its points."""

    volumes: list[SparseTensor]  # whose sum a query reads
    levels: list[SparseTensor]  # the U-Net's outputs, finest first
    growth: list[Growth]


class Volume(nn.Module):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.unet = SparseUNet(channels)
        self.keep = nn.ModuleList(nn.Linear(parent, 8) for parent in channels[1:])
        self.read = nn.ModuleList(quiet(nn.Linear(level, width, bias=False)) for level in channels)
        if len(channels) > 1:
            self.prior, self.errors = nn.Linear(channels[0], channels[1]), quiet(nn.Linear(channels[1], 2), 0.1)

    def forward(self, x: SparseTensor, coarser: Features | None = None, guide: Points | None = None) -> Features:
        """The finest voxels of a `coarser` pass are this one's second level. True surface points may steer the band."""
        history = []

        def grow(level: int, parent: SparseTensor, scanned: Voxels) -> Voxels:
            growth = Growth(parent.voxels, self.keep[level](parent.features))
            history.append(growth)
            keep = growth.choice(MAX_GROWTH * len(scanned)) if guide is None else growth.truth(guide)
            return parent.voxels.children(keep)

        def prior(voxels: Voxels) -> SparseTensor:
            assert coarser
            finest = coarser.levels[0]
            return _mapped(self.prior, finest.pruned(voxels.find(finest.voxels.keys) >= 0))

        levels = self.unet(x, grow, prior if coarser else None)
        volumes = [level.with_features(read(level.features)) for read, level in zip(self.read, levels, strict=True)]
        return Features(volumes, levels, history)

    def log_errors(self, features: Features) -> SparseTensor:
        """For cells of two voxels, how far off the surface of this pass and of a finer one will be, in voxels."""
        errors = _mapped(self.errors, features.levels[1])
        return errors.with_features(errors.features + USUAL_LOG_ERROR)


def _mapped(layer: nn.Linear, x: SparseTensor) -> SparseTensor:
    return x.with_features(layer(x.voxels.engine.activate(x.features)))
