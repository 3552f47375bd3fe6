"""Which side of each surface is air. Bare points do not show it nearby, but a coarse look at the whole scan does."""

from collections.abc import Sequence

from torch import Tensor, nn

from ...sparse import Engine, Points, SparseTensor
from .agreement import agreed
from .pointnet import PointNet
from .unet import SparseUNet


class Compass(nn.Module):
    def __init__(self, channels: Sequence[int], cell: int) -> None:
        super().__init__()
        self.pointnet = PointNet(0, channels[0], cell)
        self.unet = SparseUNet(channels)
        self.head = nn.Linear(channels[0], 3)

    def forward(self, points: Points, engine: Engine) -> Tensor:
        """(N, 3) expected normals: they point into the air, and are short where the side is in doubt."""
        guesses, rows = self._by_cell(points, engine)
        return guesses.features.index_select(0, rows)

    def agreed(self, points: Points, engine: Engine) -> Tensor:
        """The same, after each smooth stretch of surface has taken a vote."""
        guesses, rows = self._by_cell(points, engine)
        return agreed(guesses, points.xyz, rows).index_select(0, rows)

    def _by_cell(self, points: Points, engine: Engine) -> tuple[SparseTensor, Tensor]:
        x, rows = self.pointnet(points, engine)
        return x.with_features(self.head(self.unet(x)[0].features)), rows
