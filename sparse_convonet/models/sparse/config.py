"""The shape of a model. A checkpoint stores it beside the weights."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ...preprocess import FINER
from ..model import ModelConfig, Width

Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=8)]  # a U-Net's channels, finest level first


class SparseConfig(ModelConfig):
    kind: str = "sparse"
    width: Width = 32  # of the features that queries read, and of the decoder
    volume: Widths | None = (32, 64, 64, 64, 64)  # None leaves the sparse volume out
    planes: Annotated[Widths, Field(max_length=5)] | None = (16, 32, 32)  # None leaves the planes out
    plane_pixel: int = Field(default=2, gt=0, le=64)  # a pixel's side, in the first pass's voxels
    passes: int = Field(default=8, gt=0, le=10)  # the most times that the network runs, at ever finer voxels
    trim: float = 2.5  # the seen logit above which surface is kept
    least_gain: float = Field(default=0.13, ge=0)  # in typical voxels, that a pass at that size must expect of a finer
    trust: float = Field(default=0.7, ge=0)  # the share of a finer pass's forecast error that is counted
    compass: Widths | None = (32, 64, 64, 64, 64)  # the U-Net that orients normals; None leaves it out
    compass_cell: int = Field(default=6, gt=0, le=64)  # the side of its finest cells, in voxels
    compass_planes: Annotated[Widths, Field(max_length=5)] | None = (16, 32, 32)

    @property
    def most_passes(self) -> int:
        """A pass hands on to the next through its volume's two finest levels."""
        return self.passes if len(self.volume or ()) > 1 else 1

    @property
    def finer(self) -> int:
        """How many passes may run below a scan's typical voxel. Most of a few are needed above it."""
        return min(FINER, self.most_passes // 4)

    @model_validator(mode="after")
    def _needs_features(self) -> Self:
        if self.volume is None and self.planes is None:
            raise ValueError("volume and planes cannot both be switched off")
        return self
