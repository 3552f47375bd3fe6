"""The training loop."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..models import Checkpoint, Model, build_model
from ..models.checkpoint import SHIPPED
from ..sparse import choose_device, low_precision
from . import distributed, loader
from .config import Config
from .curves import Curves
from .optimizer import OPTIMIZERS
from .run import BEST, LAST, Progress, claimed
from .validation import validator

COOL_DOWN = 0.7  # the last share of the budget, over which the learning rate falls to nothing
# Keys of a model that fine-tuning may change.
FREE_KEYS = {"kind", "frame", "input", "threshold", "window", "crop"}
FREE_KEYS |= {"passes", "plane_pixel", "trim", "least_gain", "trust"}

Report = Callable[[Progress], None]


def train(config: Config, folder: Path | str, device: str | None = None, report: Report = lambda _: None) -> Path:
    """Train in `folder`, or go on with the run that it holds, and return the path of the best checkpoint."""
    folder, processor = Path(folder), choose_device(device, config.engine)
    with distributed.process_group(processor):
        Trainer(config, folder, processor).run(report)
    return folder / BEST


class Trainer:
    def __init__(self, config: Config, folder: Path, device: torch.device) -> None:
        self.config, self.folder, self.device = config, folder, device

    def run(self, report: Report) -> None:
        with ExitStack() as stack:
            self._restore(distributed.broadcast(self._claim(stack) if distributed.is_leader() else None))
            report(self.progress)
            if self.progress.share(self.config) < 1:
                if distributed.is_leader():
                    self.log = stack.enter_context(Curves(self.folder, purge_step=self.progress.step + 1))
                self._loop(report)

    @cached_property
    def validate(self) -> Callable[[Model], dict[str, float]]:
        return validator(self.config)

    def _claim(self, stack: ExitStack) -> Checkpoint:
        """Take the folder, and return what to begin with. Bad data or weights leave no trace in a new folder."""
        last, first = self.folder / LAST, None
        if not last.exists():
            first, _ = _first_checkpoint(self.config), loader.open_stream(self.config, 0)
            self.validate = validator(self.config)
        stack.enter_context(claimed(self.folder, self.config))
        return first if first and not last.exists() else Checkpoint.read(last)

    def _restore(self, checkpoint: Any) -> None:
        settings = self.config.training
        self.model: Model = checkpoint.model(self.config.engine, self.folder / LAST).to(self.device)
        self.objective = distributed.shared_objective(self.model)
        self.optimizer = OPTIMIZERS[settings.optimizer](self.model, settings.weight_decay, checkpoint.optimizer)
        self.progress = Progress(**checkpoint.run.get("progress", {}))

    def _loop(self, report: Report) -> None:
        config, progress, first = self.config, self.progress, self.progress.step
        self.saved = clock = time.monotonic()
        with self._batches() as batches:
            while (before := progress.share(config)) < 1:
                batch = next(batches)
                if config.training.clock == "steps":
                    clock = time.monotonic()
                losses = self._step(batch)
                compiled = config.training.clock == "steps" and progress.step == first
                now = time.monotonic()
                progress.seconds = distributed.broadcast(progress.seconds + (0 if compiled else now - clock))
                progress.step, clock = progress.step + 1, now
                if distributed.is_leader():
                    self._record(losses, before)
                report(progress)

    @contextmanager
    def _batches(self) -> Iterator[Iterator[Any]]:
        rng = np.random.default_rng([self.config.seed, distributed.rank(), self.progress.step])
        fresh = loader.batches(self.config, self.progress.step, self.device)
        with closing(fresh), closing(loader.echoed(fresh, self.device, rng)) as echoed:
            yield echoed if self.config.training.echo else fresh

    def _step(self, batch: Any) -> dict[str, float]:
        settings, step = self.config.training, self.progress.step
        bfloat16 = self.device.type == "cuda" if settings.bfloat16 is None else settings.bfloat16
        with low_precision():
            with torch.autocast(self.device.type, torch.bfloat16, enabled=bfloat16):
                losses = self.objective(batch.to(self.device), step < settings.guided_steps)
            terms = torch.stack(list(losses.values()))
            terms.sum().backward()
        schedule = min((step + 1) / settings.warm_up_steps, 1, (1 - self.progress.share(self.config)) / COOL_DOWN)
        self.optimizer.step(settings.learning_rate * schedule)
        return dict(zip(losses, terms.tolist(), strict=True))

    def _record(self, losses: dict[str, float], share_before: float) -> None:
        """Log the step, and validate and save when those are due."""
        settings, progress = self.config.training, self.progress
        scalars = {f"train/{name}": value for name, value in losses.items()}
        passed_mark = int(settings.validations * progress.share(self.config)) > int(settings.validations * share_before)
        validating = passed_mark or (settings.validate_every and progress.step % settings.validate_every == 0)
        if validating:
            self._validate()
            scalars |= {f"validation/{name}": value for name, value in progress.validation.items()}
        for name, value in scalars.items():
            self.log.add_scalar(name, value, progress.step)
        if validating or time.monotonic() - self.saved >= settings.save_every_seconds:
            self._save(LAST)
            self.saved = time.monotonic()

    def _validate(self) -> None:
        progress = self.progress
        progress.validation = self.validate(self.model.eval())
        self.model.train()
        progress.curve.append({"step": progress.step, "seconds": progress.seconds, **progress.validation})
        if progress.best_loss is None or progress.validation["loss"] < progress.best_loss:
            progress.best_loss = progress.validation["loss"]
            self._save(BEST)

    def _save(self, name: str) -> None:
        run = {"config": self.config.model_dump(), "progress": asdict(self.progress)}
        tuned = {key: value for key, value in self.progress.validation.items() if key == "threshold"}
        config, optimizer = self.model.config.model_copy(update=tuned), self.optimizer.state if name == LAST else {}
        Checkpoint(config, self.model.state_dict(), run, optimizer).write(self.folder / name)


def _first_checkpoint(config: Config) -> Checkpoint:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        weights = build_model(config.model).state_dict()
    if source := config.training.start_from:
        start = Checkpoint.read(SHIPPED if source == "shipped" else Path(source)).model(name=source)
        ours, theirs = config.model.model_dump(), start.config.model_dump()
        shared = (key for key in ours.keys() & theirs.keys() - FREE_KEYS if None not in (ours[key], theirs[key]))
        known = {name: weight for name, weight in start.state_dict().items() if name in weights}
        fits = known and all(weight.shape == weights[name].shape for name, weight in known.items())
        if not fits or any(ours[key] != theirs[key] for key in shared):
            raise InputError(f"{source} holds a model of another shape than the config's")
        weights |= known  # a part that only one of them has switched on is dropped, or starts afresh
    return Checkpoint(config.model, weights)
