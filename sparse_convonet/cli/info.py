"""`sparse-convonet info`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..io import describe
from . import options


def info(scan: Annotated[Path, Argument(help="A point cloud or mesh file.")], as_json: options.Json = False) -> None:
    """Show what a scan file holds."""
    facts = describe(scan)
    print(json.dumps(facts) if as_json else "\n".join(f"{name:<9} {value}" for name, value in facts.items()))
