"""`sparse-convonet info`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..errors import InputError
from ..io import describe, in_lengths
from ..io.read import cloud_of, read_contents
from . import options
from .sizes import MaxMemory
from .terminal import working


def info(
    scan: Annotated[Path, Argument(help="A point cloud or mesh file, or a recording's folder.")],
    columns: options.Columns = None,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    max_memory: MaxMemory = None,
    as_json: options.Json = False,
) -> None:
    """Show what a scan file holds, which way is up, and what reconstructing it would take."""
    from ..preprocess import align, clean
    from ..tiling.costs import estimate

    with working(str(scan)):
        contents = read_contents(scan, columns, intrinsics, depth_scale)
    facts = describe(scan, contents)
    try:
        cloud = in_lengths(cloud_of(contents))
        found = clean(cloud.points)
        alignment = align(found, cloud.normals, cloud.sensors, cloud.up)
        facts |= {"up": alignment.up.round(6).tolist(), "sides": alignment.sides}
        facts |= estimate(found, cloud.extra_bytes, max_memory)
    except InputError as error:
        facts["problem"] = str(error)
    print(json.dumps(facts) if as_json else "\n".join(f"{name:<10} {value}" for name, value in facts.items()))
