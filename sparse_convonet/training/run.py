"""A run's folder: whose it is, and how far the run has come."""

from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import yaml

from ..atomic import atomic_path
from ..errors import InputError
from .config import Config

CONFIG, LAST, BEST = "config.yaml", "last.safetensors", "best.safetensors"


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0
    validation: dict[str, float] = field(default_factory=dict)  # the latest losses
    best_loss: float | None = None

    def share(self, config: Config) -> float:
        """How much of the budget is spent, from 0 to 1."""
        minutes, steps = config.training.minutes, config.training.steps
        return min(max(self.seconds / 60 / minutes if minutes else 0, self.step / steps if steps else 0), 1)


def is_open_to(folder: Path, config: Config) -> bool:
    """Whether the folder is empty or holds this very run."""
    if (folder / CONFIG).exists():
        return Config.load(folder / CONFIG) == config
    return not any(folder.glob("[!.]*"))


def first_open(folder: Path, config: Config) -> Path:
    """The first of `folder`, `folder-2`, ... that is open to this run."""
    names = (folder.with_name(f"{folder.name}-{n}") if n > 1 else folder for n in count(1))
    return next(name for name in names if is_open_to(name, config))


def claim(folder: Path, config: Config) -> None:
    if not is_open_to(folder, config):
        raise InputError(f"{folder} holds other files or a run with other settings: choose another folder")
    with atomic_path(folder / CONFIG) as temporary:
        temporary.write_text(yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False), encoding="utf-8")
