"""What every model offers to training, reconstruction and evaluation."""

from typing import Annotated, Any, ClassVar, Literal

import pydantic
import torch
from pydantic import BeforeValidator, SerializeAsAny
from torch import Tensor, nn

from ..settings import Settings
from ..sparse import EngineName

# What `encode` expects. All but the first are Y-up. A room lies in the unit cube with its floor at y = -0.5, and an
# object is centred in that cube.
Frame = Literal["any", "room", "object", "metres"]
Input = Literal["points", "partial", "voxels"]
Width = Annotated[int, pydantic.Field(gt=0, le=1024)]  # a number of channels

KINDS: dict[str, type["Model"]] = {}


class ModelConfig(Settings):
    takes_any_scan: ClassVar[bool] = True  # in any units and pose, as a `PreparedScan`; or else it needs a frame
    trains_on_crops: ClassVar[bool] = False  # of unit-cube scenes, so it cannot be validated on whole ones


class Model(nn.Module):
    """A subclass that sets `Config` can be named in configs and checkpoints, by the default of that class's `kind`."""

    Config: ClassVar[type[ModelConfig]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "Config" in vars(cls):
            KINDS[cls.Config.model_fields["kind"].default] = cls

    def __init__(self, config: Any, engine: EngineName = "native") -> None:
        super().__init__()
        self.config, self.engine_name = config, engine

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def frame(self) -> Frame:
        return getattr(self.config, "frame", "any")

    @property
    def input(self) -> Input:
        return getattr(self.config, "input", "points")

    def encode(self, points: Any) -> Any:
        """The `Field` of (N, 3) points in the model's frame."""
        raise NotImplementedError

    def memory(self, points: Tensor) -> float:
        """Bytes while those points are encoded and their field is meshed, if it cannot be tiled."""
        return 0

    def losses(self, batch: Any, guided: bool = False) -> dict[str, Tensor]:
        """The terms to minimise. In the first steps, which are `guided`, a model may lean on the true surface."""
        raise NotImplementedError


def build_model(config: Any, engine: EngineName = "native") -> Model:
    return KINDS[config.kind](config, engine)


def _of_its_kind(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    if (kind := str(values.get("kind", "sparse"))) not in KINDS:
        raise ValueError(f"unknown kind '{kind}': choose among {', '.join(KINDS)}")
    return KINDS[kind].Config.model_validate(values)


AnyConfig = Annotated[SerializeAsAny[ModelConfig], BeforeValidator(_of_its_kind)]
