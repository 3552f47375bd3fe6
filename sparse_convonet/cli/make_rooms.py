"""`sparse-convonet make-rooms`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..io import Up
from .terminal import working


def make_rooms(
    overrides: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Changes to the preset, such as thickness=0.02.")
    ] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="The data set's folder.", show_default="out/PRESET")] = None,
    preset: Annotated[
        Literal["paper", "objects"], Option(help="The paper's rooms, or lone objects in ShapeNet's layout.")
    ] = "paper",
    count: Annotated[int, Option(min=3, help="Scenes: 75% to train on, 5% to validate, 20% to test.")] = 100,
    files: Annotated[int, Option(min=1, max=100, help="Files of each kind for a room.")] = 1,
    furniture: Annotated[
        Path | None, Option(help="A folder of meshes, split like the scenes.", show_default="built-in pieces")
    ] = None,
    up: Annotated[Up, Option(help="The up axis of those meshes.")] = "y",
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write generated scenes in the layout of the paper's data sets. The same command finishes a stopped run."""
    from ..data import GeneratedScenes, Recipe, write_dataset
    from ..data.unit_cube.datasets import split_sizes

    scenes = GeneratedScenes(preset, Recipe.load(None, overrides or []), furniture, up, files)
    out = out or Path("out", preset)
    with working("Making scenes") as status:
        write_dataset(out, scenes, split_sizes(count), seed, lambda share: status.update(f"Making scenes: {share:.0%}"))
    print(out)
