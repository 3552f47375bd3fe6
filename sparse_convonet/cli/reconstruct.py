"""`sparse-convonet reconstruct`."""

import json
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import sparse_convonet as scn

from . import options
from .destinations import destinations
from .terminal import complain, working

SUMMARY = "{mesh}  {faces:,} faces from {points:,} points, voxel size {voxel_size:.3g}, {seconds:.1f} s"


def parse_size(text: str) -> int:
    from pydantic import ByteSize, TypeAdapter

    try:
        return TypeAdapter(ByteSize).validate_python(text)
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not a size such as 4GB") from None


def reconstruct(
    scans: Annotated[list[Path], Argument(help="Point cloud or mesh files.")],
    out: Annotated[
        str, Option("--out", "-o", help="A mesh file, or a folder that gets NAME.ply for each scan.")
    ] = "out",
    checkpoint: options.Checkpoint = None,
    voxel_size: options.VoxelSize = None,
    engine: options.Engine = "native",
    device: options.Device = "cpu",
    watertight: options.Watertight = False,
    max_memory: Annotated[
        int | None, Option(parser=parse_size, metavar="SIZE", help="Such as 4GB.", show_default="what is free")
    ] = None,
    up: Annotated[
        Literal["y", "z"] | None, Option(help="The scan's up axis; only a GLB needs it.", show_default="z, y for a GLB")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Make a mesh of each scan."""
    paths = destinations(scans, out)
    with working("Loading the model"):
        model = scn.load_model(checkpoint, device, engine)

    def process(scan: Path, path: Path) -> dict[str, Any]:
        start, cloud = time.perf_counter(), scn.read_cloud(scan)
        try:
            mesh = scn.reconstruct(cloud, model, voxel_size=voxel_size, watertight=watertight, max_memory=max_memory)
        except scn.InputError as error:
            raise scn.InputError(f"{scan}: {error}") from None
        scn.write_mesh(mesh, path, up=up or ("y" if scan.suffix.lower() == ".glb" else "z"))
        counts = {"points": len(cloud), "vertices": len(mesh.vertices), "faces": len(mesh.faces)}
        return {"scan": str(scan), "mesh": str(path), **counts, **mesh.metadata, "seconds": time.perf_counter() - start}

    failed = False
    for scan, path in zip(scans, paths, strict=True):
        try:
            with working(f"Reconstructing {scan}"):
                result = process(scan, path)
            print(json.dumps(result) if as_json else SUMMARY.format(**result), flush=True)
        except scn.InputError as error:  # the other scans go on
            complain(error)
            failed = True
    if failed:
        raise typer.Exit(1)
