"""Which side of each surface is air. Bare points do not show it nearby, but a coarse look at the whole scan does."""

from collections.abc import Sequence

from torch import Tensor, nn

from ...sparse import Engine, Points, SparseTensor, voxelize
from .agreement import agreed
from .pointnet import PointNet
from .unet import SparseUNet

# The points that it reads, as in training. Only objects are denser there, so a denser room would turn inside out.
SAMPLE, PER_CELL = 30_000, 12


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
        """The same for a whole scan in random order, after each smooth stretch of surface has taken a vote."""
        cells, rows = voxelize(points, engine, (self.pointnet.cell,) * 3)
        sample = points[: max(SAMPLE, PER_CELL * len(cells))]
        guesses, sample_rows = self._by_cell(sample, engine)
        return guesses.with_features(agreed(guesses, sample.xyz, sample_rows)).on(cells).features.index_select(0, rows)

    def _by_cell(self, points: Points, engine: Engine) -> tuple[SparseTensor, Tensor]:
        x, rows = self.pointnet(points, engine)
        return x.with_features(self.head(self.unet(x)[0].features)), rows
