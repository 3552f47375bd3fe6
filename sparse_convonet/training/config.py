"""Everything that decides a training run."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..data import DataConfig
from ..models import AnyConfig, SparseConfig
from ..settings import Settings
from ..sparse import EngineName


class TrainingConfig(Settings):
    minutes: float | None = Field(default=20, gt=0)  # the run ends when either budget is spent
    steps: int | None = Field(default=None, gt=0)
    clock: Literal["wall", "steps"] = "wall"  # `steps` leaves compiling, making data, validating and saving out
    start_from: str | None = None  # a checkpoint whose weights to begin with, or `shipped`
    optimizer: Literal["muon", "adam"] = "muon"
    learning_rate: float = Field(default=0.01, gt=0)
    warm_up_steps: int = Field(default=40, gt=0)
    weight_decay: float = Field(default=0.03, ge=0)
    guided_steps: int = Field(default=300, ge=0)  # at first, the band follows the true surface
    bfloat16: bool | None = None  # by default, on a GPU
    workers: int | None = Field(default=None, ge=0, le=256)  # processes that make data ahead; by default, for a GPU
    echo: bool = False  # repeat recent batches in other poses rather than wait for the workers
    validate_every: int | None = Field(default=500, gt=0)  # steps
    validations: int = Field(default=1, gt=0)  # besides those, evenly over the budget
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
    model: AnyConfig = SparseConfig()
    data: DataConfig = DataConfig()
    training: TrainingConfig = TrainingConfig()

    @model_validator(mode="after")
    def _data_suits_model(self) -> Self:
        if self.data.source == "simulated" and not self.model.takes_any_scan:
            raise ValueError("this model trains on unit-cube scenes: set data.source to paper, objects or a data set")
        if self.training.echo and self.data.source != "simulated":
            raise ValueError("training.echo is for the sparse model, with data.source=simulated")
        return self
