"""The shapes of the dense models."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from ...settings import Settings
from ..model import Width
from ..unit_cube import CubeConfig


class UNetConfig(Settings):
    resolution: int = Field(default=32, gt=1, le=256)  # cells along a side
    levels: int = Field(default=3, ge=0, le=8)  # 0 leaves the U-Net out
    channels: Width = 32  # at the finest level; each level has twice as many

    @property
    def multiple(self) -> int:
        """Of which a resolution must be one, to be halved at every level."""
        return 1 << max(self.levels - 1, 0)


class PlanesConfig(UNetConfig):
    resolution: int = Field(default=64, gt=1, le=1024)
    axes: tuple[Literal["xz", "xy", "yz"], ...] = Field(default=("xz", "xy", "yz"), min_length=1, max_length=3)
    merge: Literal["concat", "add"] = "concat"

    @model_validator(mode="after")
    def _halves(self) -> Self:
        if self.resolution % self.multiple:
            raise ValueError(f"{self.levels} levels need a resolution that is a multiple of {self.multiple}")
        return self


class DecoderConfig(Settings):
    width: Width = 32
    blocks: int = Field(default=5, gt=0, le=32)
    leaky: bool = False


class DenseConfig(CubeConfig):
    kind: str = "dense"
    width: Width = 32  # of the features that queries read
    pointnet_width: Width = 32
    pointnet_blocks: int = Field(default=5, gt=0, le=32)
    pooling: Literal["max", "mean"] = "max"
    voxel_kernel: Literal[1, 3] = 3  # of the convolution that takes the PointNet's place for voxel input
    planes: PlanesConfig | None = None
    volume: UNetConfig | None = None
    sampling: Literal["linear", "nearest"] = "linear"
    decoder: DecoderConfig = DecoderConfig()

    @model_validator(mode="after")
    def _needs_features(self) -> Self:
        if self.volume is None and self.planes is None:
            raise ValueError("set planes or volume")
        if self.volume and self.volume.resolution < self.volume.multiple:
            raise ValueError(f"{self.volume.levels} levels need a resolution of {self.volume.multiple} or more")
        return self


class WindowsConfig(DenseConfig):
    """The resolution of the planes and volume is that of a window's input."""

    trains_on_crops: ClassVar[bool] = True

    kind: str = "windows"
    frame: Literal["room", "object", "metres"] = "metres"  # type: ignore[assignment]
    input: Literal["points", "partial"] = "points"
    voxel_size: float = Field(default=0.02, gt=0)
    window: int = Field(default=90, gt=0)  # the voxels along a side that one window answers for
    crop: int = Field(default=25, gt=0)  # the same in training
    position: Literal["global", "local", "waves"] = "local"  # what a point or query is told of its place

    @property
    def grids(self) -> list[UNetConfig]:
        return [grid for grid in (self.planes, self.volume) if grid]

    @property
    def crop_resolution(self) -> int:
        """A crop has about the margin of a window, rounded to suit the U-Nets."""
        multiple = max(grid.multiple for grid in self.grids)
        return max((self.grids[0].resolution - self.window + self.crop) // multiple, 1) * multiple

    @model_validator(mode="after")
    def _holds_window(self) -> Self:
        if len({grid.resolution for grid in self.grids}) > 1 or self.grids[0].resolution < self.window:
            raise ValueError("planes and volume need one resolution, no smaller than the window")
        return self
