"""A run's folder: whose it is, and how far the run has come."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from ..atomic import atomic_path, remove_partial_files
from ..errors import InputError
from .config import Config

CONFIG, LAST, BEST = "config.yaml", "last.safetensors", "best.safetensors"


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0
    validation: dict[str, float] = field(default_factory=dict)  # the latest losses
    best_loss: float | None = None
    curve: list[dict[str, float]] = field(default_factory=list)  # every validation, with its step and seconds

    def share(self, config: Config) -> float:
        """How much of the budget is spent, from 0 to 1."""
        minutes, steps = config.training.minutes, config.training.steps
        return min(max(self.seconds / 60 / minutes if minutes else 0, self.step / steps if steps else 0), 1)


def folder_for(config: Config, base: Path) -> Path:
    """Among `base`, `base-2`, ..., the folder that holds this run, or else the first unused one."""
    siblings = sorted(base.parent.glob(f"{glob.escape(base.name)}-[0-9]*"))
    numbered = (base.with_name(f"{base.name}-{n}") for n in count(2))
    ours = (folder for folder in [base, *siblings] if _holds(folder, config))
    return next(chain(ours, filter(_is_unused, chain([base], numbered))))


@contextmanager
def claimed(folder: Path, config: Config) -> Iterator[None]:
    """Sole use of a folder that is unused or holds this very run."""
    try:
        with FileLock(folder / ".lock", timeout=0):
            if not (_holds(folder, config) or _is_unused(folder)):
                raise InputError(f"{folder} holds other files or a run with other settings: choose another folder")
            remove_partial_files(folder)
            with atomic_path(folder / CONFIG) as temporary:
                temporary.write_text(yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False), encoding="utf-8")
            yield
    except Timeout:
        raise InputError(f"another process is training in {folder}") from None


def _holds(folder: Path, config: Config) -> bool:
    try:
        return Config.load(folder / CONFIG) == config
    except InputError:
        return False


def _is_unused(folder: Path) -> bool:
    return not any(folder.glob("[!.]*"))
