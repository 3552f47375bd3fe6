"""`sparse-convonet train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .startup import quick_imports
from .terminal import console


def train(
    overrides: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Such as model.planes=null or seed=1.")
    ] = None,
    cfg: Annotated[
        Path | None, Option(help="A YAML config, or the name of one of ours.", show_default="sparse_vol")
    ] = None,
    minutes: Annotated[float | None, Option(help="A budget of time, in place of the config's budget.")] = None,
    steps: Annotated[int | None, Option(help="A budget of steps, in place of the config's budget.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="The run's folder.", show_default="out/CONFIG_NAME")] = None,
    device: options.Device = None,
) -> None:
    """Train on generated rooms, your own meshes or a data set. The same command resumes a run that was stopped."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    with quick_imports():
        from .. import training

    budget = {"minutes": minutes, "steps": steps} if (minutes, steps) != (None, None) else {}
    changes = [f"training.{name}={'null' if value is None else value}" for name, value in budget.items()]
    config = training.Config.load(cfg, [*(overrides or []), *changes])
    folder = out or training.folder_for(config, Path("out", cfg.stem if cfg else "sparse_vol"))
    if not training.is_leader():
        training.train(config, folder, device)
        return

    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal, speed_estimate_period=300) as bar:
        task, shown = bar.add_task("making rooms", total=1), None

        def report(progress: training.Progress) -> None:
            nonlocal shown
            if shown is None:
                state = f"resuming after step {progress.step}" if progress.step else "a new run"
                print(f"{folder}: {'already finished' if progress.share(config) == 1 else state}", flush=True)
            elif shown != progress.validation:
                losses = ", ".join(f"{name} {value:.4f}" for name, value in progress.validation.items())
                print(f"step {progress.step}: validation {losses}", flush=True)
            shown = progress.validation
            bar.update(task, completed=progress.share(config), description=f"step {progress.step}")

        best = training.train(config, folder, device, report)
    print(best)
