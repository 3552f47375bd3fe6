"""`sparse-convonet compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .startup import quick_imports
from .terminal import console


def compare(
    methods: Annotated[
        list[str] | None,
        Argument(
            metavar="[METHOD | KEY=VALUE]...",
            help="Configs to train, by name or file; checkpoints to load; and overrides for every config.",
            show_default="sparse_vol dense_triplane dense_grid64 poisson",
        ),
    ] = None,
    minutes: Annotated[
        float | None, Option(help="Of training for each model, without compiling and making data.", show_default="5")
    ] = None,
    scenes: Annotated[int | None, Option(min=1, help="A budget in scenes seen, alone or beside the minutes.")] = None,
    seeds: Annotated[int, Option(min=1, help="Runs of each model, whose mean and spread are reported.")] = 1,
    furniture: Annotated[Path | None, Option(help="A folder of Y-up meshes for the generated rooms.")] = None,
    train_data: Annotated[Path | None, Option(help="A data set.", show_default="generated rooms")] = None,
    test_data: Annotated[Path | None, Option(help="A data set.", show_default="that of training")] = None,
    rooms: Annotated[int, Option(min=1, help="Rooms to generate for training.")] = 300,
    test_rooms: Annotated[int, Option(min=1, help="Rooms to generate for testing.")] = 20,
    out: Annotated[Path | None, Option("--out", "-o", show_default="out/compare_MINUTESmin")] = None,
    device: options.Device = None,
) -> None:
    """Train models under one budget and score them on the same scenes. The same command continues a stopped run."""
    with quick_imports():
        from .. import comparison
        from ..comparison.tables import table

    overrides = [word for word in methods or [] if "=" in word and not Path(word).is_file()]
    names = [word for word in methods or [] if word not in overrides] or comparison.DEFAULT_METHODS
    terms = comparison.Terms(
        minutes, train_data, test_data, rooms, test_rooms, overrides, device, scenes, seeds, furniture
    )
    budget = (f"{amount:g}{unit}" for amount, unit in zip(terms.budget, ("min", "scenes"), strict=True) if amount)
    folder = out or Path("out", "_".join(["compare", *budget]))
    print(table(comparison.compare(names, terms, folder, console.print)), folder, sep="\n")
