"""`sparse-convonet import-convonet`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import InputError


def import_convonet(
    model: Annotated[Path, Argument(help="A checkpoint of the paper's reference implementation, such as model.pt.")],
    cfg: Annotated[Path, Option(help="Its YAML config, in its repository.")],
    out: Annotated[Path | None, Option("--out", "-o", show_default="out/MODEL.safetensors")] = None,
) -> None:
    """Convert a ConvONet checkpoint, without running any code in it."""
    from ..models.dense import reference

    checkpoint, out = reference.import_convonet(model, cfg), out or Path("out")
    if out.is_dir() or not out.suffix:
        out /= f"{model.stem}.safetensors"
    if out.exists() and (out.samefile(model) or out.samefile(cfg)):
        raise InputError(f"{out} is an input, and would be overwritten: choose another output")
    checkpoint.write(out)
    print(out)
