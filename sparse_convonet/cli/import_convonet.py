"""`sparse-convonet import-convonet`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..io.paths import check_outputs


def import_convonet(
    model: Annotated[Path, Argument(help="A checkpoint of the paper's reference implementation, such as model.pt.")],
    cfg: Annotated[Path, Option(help="Its YAML config, in its repository.")],
    out: Annotated[Path | None, Option("--out", "-o", show_default="out/MODEL.safetensors")] = None,
) -> None:
    """Convert a ConvONet checkpoint, without running any code in it."""
    from ..models.dense import importing

    out = out or Path("out")
    if out.is_dir() or not out.suffix:
        out /= f"{model.stem}.safetensors"
    check_outputs([out], [model, cfg])
    importing.import_convonet(model, cfg).write(out)
    print(out)
