"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from typer import BadParameter, Option

from ..errors import InputError
from ..io import up_vector


def _up(text: str) -> np.ndarray:
    try:
        return up_vector(text)
    except InputError as error:
        raise BadParameter(str(error)) from None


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
Flip = Annotated[bool, Option("--flip", help="Reverse the normal orientation, for a mesh that is inside out.")]
Intrinsics = Annotated[
    str | None, Option(metavar="FX,FY,CX,CY", help="Of a recording's depth images.", show_default="from its files")
]
Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
Up = Annotated[
    np.ndarray | None,
    Option(
        parser=_up,
        metavar="AXIS|X,Y,Z",
        help="The scan's up: z, -y and so on, or a vector.",
        show_default="from the scan",
    ),
]
VoxelSize = Annotated[float | None, Option(help="The finest voxel, in the scan's units.", show_default="from the scan")]
Watertight = Annotated[bool, Option("--watertight", help="A closed, manifold mesh instead of an open surface.")]
