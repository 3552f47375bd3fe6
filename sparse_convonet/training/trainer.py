"""The training loop."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import count
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter

from ..data import Stream
from ..errors import InputError
from ..models import Batch, Checkpoint, SparseConvONet, load_model
from ..sparse import choose_device
from .config import Config
from .optimizer import Muon
from .run import BEST, LAST, Progress, claimed

WARM_UP_STEPS = 40
COOL_DOWN = 0.7  # the last share of the budget, over which the learning rate falls to nothing


def train(
    config: Config, folder: Path | str, device: str = "cpu", report: Callable[[Progress], None] = lambda _: None
) -> Path:
    """Train in `folder`, or go on with the run that it holds, and return the path of the best checkpoint."""
    folder, processor = Path(folder), choose_device(device)
    with claimed(folder, config):
        Trainer(config, folder, processor).run(report)
    return folder / BEST


class Trainer:
    def __init__(self, config: Config, folder: Path, device: torch.device) -> None:
        self.config, self.folder = config, folder
        last = Checkpoint.read(folder / LAST) if (folder / LAST).exists() else None
        self.model = _initial_model(config, folder / LAST if last else config.training.start_from).to(device)
        self.optimizer = Muon(self.model, config.training.weight_decay, last.optimizer if last else {})
        self.progress = Progress(**last.run["progress"]) if last else Progress()

    def run(self, report: Callable[[Progress], None]) -> None:
        config, progress = self.config, self.progress
        report(progress)
        if progress.share(config) == 1:
            return
        held_out = Stream(config.data.model_copy(update={"scans_in_memory": 1, "examples_per_scan": 4}), seed=(1, 0))
        validation = held_out.batches(range(config.training.validation_batches))
        saved = clock = time.monotonic()
        with SummaryWriter(self.folder, purge_step=progress.step + 1) as log:
            for batch in _endless(Stream(config.data, seed=(0, config.seed)), progress.step):
                scalars = {f"train/{name}": value for name, value in self._step(batch).items()}
                progress.step += 1
                progress.seconds += time.monotonic() - clock
                clock, finished = time.monotonic(), progress.share(config) == 1
                validating = finished or progress.step % config.training.validate_every == 0
                if validating:
                    self._validate(validation)
                    scalars |= {f"validation/{name}": value for name, value in progress.validation.items()}
                for name, value in scalars.items():
                    log.add_scalar(name, value, progress.step)
                if validating or clock - saved >= config.training.save_every_seconds:
                    self._save(LAST)
                    saved = clock
                report(progress)
                if finished:
                    return

    def _step(self, batch: Batch) -> dict[str, float]:
        settings, step = self.config.training, self.progress.step
        losses = self.model.losses(batch.to(self.model.device), guided=step < settings.guided_steps)
        torch.stack(list(losses.values())).sum().backward()
        schedule = min((step + 1) / WARM_UP_STEPS, 1, (1 - self.progress.share(self.config)) / COOL_DOWN)
        self.optimizer.step(settings.learning_rate * schedule)
        return {name: loss.item() for name, loss in losses.items()}

    @torch.no_grad()
    def _validate(self, batches: list[Batch]) -> None:
        results = [self.model.losses(batch.to(self.model.device)) for batch in batches]
        means = {name: sum(result[name].item() for result in results) / len(results) for name in results[0]}
        loss = sum(means.values())
        self.progress.validation = {"loss": loss, **means}
        if self.progress.best_loss is None or loss < self.progress.best_loss:
            self.progress.best_loss = loss
            self._save(BEST)

    def _save(self, name: str) -> None:
        run = {"config": self.config.model_dump(), "progress": asdict(self.progress)}
        optimizer = self.optimizer.state if name == LAST else {}
        Checkpoint(self.config.model, self.model.state_dict(), run, optimizer).write(self.folder / name)


def _initial_model(config: Config, checkpoint: Path | str | None) -> SparseConvONet:
    if checkpoint is None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            return SparseConvONet(config.model, config.engine)
    model = load_model(checkpoint, engine=config.engine)
    if model.config != config.model:
        raise InputError(f"{checkpoint} holds a model of another shape than the config's")
    return model


def _endless(stream: Stream, start: int, chunk: int = 16) -> Iterator[Batch]:
    """Data and network take turns on all the cores: side by side, each would stall the other's threads."""
    for first in count(start, chunk):
        yield from stream.batches(range(first, first + chunk))
