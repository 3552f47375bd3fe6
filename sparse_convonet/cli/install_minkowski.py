"""`sparse-convonet install-minkowski`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .terminal import console


def install_minkowski(
    cpu_only: Annotated[bool, Option("--cpu-only", help="Even where CUDA torch and nvcc are present.")] = False,
    cache: Annotated[Path | None, Option(help="Where built wheels are kept.", show_default="the user's cache")] = None,
) -> None:
    """Build MinkowskiEngine from its source and install it, for --engine minkowski."""
    from platformdirs import user_cache_path

    from ..sparse.minkowski.installation import install

    cache = cache or user_cache_path("sparse-convonet") / "minkowski"
    print(install(cache.absolute(), cpu_only, lambda step: console.print(step, soft_wrap=True)))
