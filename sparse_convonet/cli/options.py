"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Checkpoint = Annotated[Path | None, Option(help="A trained model.", show_default="the shipped one")]
Columns = Annotated[
    str | None,
    Option(metavar="NAMES", help="Of a table, from the first on, such as id,x,y,z.", show_default="from the file"),
]
DepthScale = Annotated[
    float | None, Option(help="What a recording's depth images store for one metre.", show_default="from its layout")
]
Device = Annotated[
    str | None, Option(help="A torch device, such as cpu or cuda.", show_default="a GPU if there is one")
]
Engine = Annotated[
    Literal["native", "minkowski", "triton", "reference"], Option(help="What computes the sparse layers.")
]
Fill = Annotated[bool, Option("--fill", help="Bridge wider gaps and close larger flat holes, windows too.")]
Intrinsics = Annotated[
    str | None, Option(metavar="FX,FY,CX,CY", help="Of a recording's depth images.", show_default="from its files")
]
Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
VoxelSize = Annotated[float | None, Option(help="In the scan's own units.", show_default="from the scan")]
Watertight = Annotated[bool, Option("--watertight", help="A closed solid instead of the sheet that was seen.")]
