"""Everything that decides a training run."""

from typing import Self

from pydantic import Field, model_validator

from ..data import DataConfig
from ..models import ModelConfig
from ..settings import Settings
from ..sparse import EngineName


class TrainingConfig(Settings):
    minutes: float | None = Field(default=20, gt=0)  # the run ends when either budget is spent
    steps: int | None = Field(default=None, gt=0)
    start_from: str | None = None  # a checkpoint whose weights to begin with
    learning_rate: float = Field(default=0.01, gt=0)
    weight_decay: float = Field(default=0.03, ge=0)
    guided_steps: int = Field(default=300, ge=0)  # at first, the band follows the true surface
    validate_every: int = Field(default=500, gt=0)  # steps
    validation_batches: int = Field(default=32, gt=0)
    save_every_seconds: float = Field(default=20, ge=0)

    @model_validator(mode="after")
    def _needs_budget(self) -> Self:
        if self.minutes is None and self.steps is None:
            raise ValueError("set minutes or steps")
        return self


class Config(Settings):
    seed: int = Field(default=0, ge=0, lt=2**63)
    engine: EngineName = "native"
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    training: TrainingConfig = TrainingConfig()
