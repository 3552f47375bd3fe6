"""`sparse-convonet reconstruct`."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from ..budget import PROGRAM, within
from ..errors import InputError
from ..io import Cloud, check_scan_path, read_cloud, read_sweeps, write_mesh
from ..io.paths import check_outputs, expand_wildcards
from ..io.write import ATTRIBUTE_SUFFIXES, TEXTURE_SUFFIXES
from . import options
from .destinations import destinations
from .extras import Extras, to_scale
from .sizes import MaxMemory
from .startup import quick_imports
from .terminal import complain, log, working

if TYPE_CHECKING:
    from trimesh import Trimesh

SUMMARY = "{mesh}  {faces:,} faces from {points:,} points, voxel size {voxel_size:.3g}, {seconds:.1f} s"


def _output(text: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=text, rich_help_panel="Output", **settings)


def reconstruct(
    scans: Annotated[list[Path], Argument(help="Point cloud or mesh files, or folders of recordings.", readable=False)],
    out: Annotated[str, _output("A mesh file, or a folder that gets NAME.ply for each scan.", "--out", "-o")] = "out",
    checkpoint: options.Checkpoint = None,
    voxel_size: options.VoxelSize = None,
    engine: options.Engine = "native",
    device: options.Device = None,
    watertight: options.Watertight = False,
    fill: options.Fill = False,
    max_memory: MaxMemory = None,
    columns: options.Columns = None,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    poses: Annotated[
        Path | None, Option(help="The scans are LiDAR sweeps, and this KITTI or TUM file has a pose for each.")
    ] = None,
    merge: Annotated[bool, Option("--merge", help="The scans are registered parts of one scene.")] = False,
    up: options.Up = None,
    flip: options.Flip = False,
    extension: Annotated[
        Literal["ply", "obj", "glb", "stl", "off"] | None, _output("Of the meshes in a folder.", "--format")
    ] = None,
    faces: Annotated[int | None, _output("Simplify the mesh to this many faces.", min=4)] = None,
    texture: Annotated[bool, _output("Bake the colours into a texture: GLB or OBJ, simplified.", "--texture")] = False,
    confidence: Annotated[bool, _output("Store the probability that each vertex was seen.", "--confidence")] = False,
    preview: Annotated[bool, _output("Also write a picture, NAME.png.", "--preview")] = False,
    occupancy: Annotated[bool, _output("Also write a grid of occupancy and distance.", "--occupancy")] = False,
    height: Annotated[
        float | None, _output("Also write one layer of it, this far above the floor.", "--slice", min=0)
    ] = None,
    plan: Annotated[bool, _output("Also write a floor plan for ROS, NAME.yaml and NAME.pgm.", "--map")] = False,
    map_height: Annotated[
        float | None, _output("The height up to which obstacles count.", show_default="1.5 m")
    ] = None,
    map_unit: Annotated[
        float | None, _output("Metres in a unit of the scan.", show_default="from the file, or else 1")
    ] = None,
    spacing: Annotated[
        float | None, _output("Of the grid, the slice and the map.", show_default="the typical voxel; a map's is 5 cm")
    ] = None,
    show: Annotated[bool, _output("Open each mesh in Open3D's viewer.", "--show")] = False,
    as_json: options.Json = False,
) -> None:
    """Make a mesh of each scan."""
    if preview and any(scan.suffix.lower() in (".png", ".jpg") for scan in scans):
        raise InputError("--preview takes no file name: the picture goes beside the mesh, as NAME.png")
    scans = expand_wildcards(scans)
    groups = [scans] if merge or poses else [[scan] for scan in scans]
    paths = destinations([_name(group) for group in groups], out, extension, "glb" if texture else "ply")
    extras = Extras(preview, occupancy, height, spacing, plan, map_height, map_unit, texture)
    outputs = [file for path in paths for file in (path, *extras.paths(path).values())]
    check_outputs(outputs, [*scans, checkpoint, poses])
    if confidence and paths[0].suffix.lower() not in ATTRIBUTE_SUFFIXES:
        raise InputError(f"{paths[0]}: only {' and '.join(ATTRIBUTE_SUFFIXES)} can hold a confidence")
    if texture and paths[0].suffix.lower() not in TEXTURE_SUFFIXES:
        raise InputError(f"{paths[0]}: only {' and '.join(TEXTURE_SUFFIXES)} can hold a texture")
    display = _viewer() if show else lambda mesh, title: None

    failures: list[str] = []
    jobs = []
    for group, path in zip(groups, paths, strict=True):
        with _going_on(failures):
            for scan in group:
                if not (poses and scan.is_file()):  # an empty sweep is skipped
                    check_scan_path(scan)
            jobs.append((group, path))
    if not jobs:
        raise typer.Exit(1)

    if max_memory is not None and max_memory < PROGRAM:
        raise InputError(
            f"the program alone needs {PROGRAM / 1e9:g} GB of memory, and {max_memory / 1e9:g} GB are allowed"
        )
    with working("Loading the model"), quick_imports():
        from ..models import load_model
        from ..reconstruction import reconstruct as reconstruct_scan
        from .jobs import in_order, share_out

        model = load_model(checkpoint, device, engine)
    alone = show or model.device.type != "cpu" or engine != "native"
    workers, max_memory = (1, max_memory) if alone else share_out([group for group, _ in jobs], max_memory)
    run = partial(reconstruct_scan, model=model, voxel_size=voxel_size, max_memory=max_memory, up=up, flip=flip)
    run = partial(run, watertight=watertight, fill=fill, faces=faces, confidence=confidence, texture=texture)

    def process(group: list[Path], path: Path) -> tuple[Trimesh | None, dict[str, Any]]:
        start, beside = time.perf_counter(), extras.paths(path)
        log.info("reading")
        read = partial(read_cloud, columns=columns, intrinsics=intrinsics, depth_scale=depth_scale)
        cloud = read_sweeps(group, poses, columns=columns) if poses else Cloud.merge([*map(read, group)])
        with _naming(group):
            mesh, field = run(cloud, with_field=True)
        log.info("writing")
        write_mesh(mesh, path)
        with _naming(group):
            extras.write(mesh, field, beside)
        files = {name: str(file) for name, file in {"scan": _title(group), "mesh": path, **beside}.items()}
        counts = {"points": len(cloud), "vertices": len(mesh.vertices), "faces": len(mesh.faces)}
        sizes = {"voxel_size": field.grid.voxel_size, "typical_size": field.typical_size}
        facts = {"up": field.up.round(6).tolist(), "sides": field.sides, "seconds": time.perf_counter() - start}
        return to_scale(mesh, field) if show else None, files | counts | sizes | facts

    with within(max_memory), in_order(process, jobs, workers) as outcomes:
        for number, ((group, path), outcome) in enumerate(zip(jobs, outcomes, strict=True), start=1):
            with _going_on(failures):
                with working(_title(group) + (f" ({number} of {len(jobs)})" if len(jobs) > 1 else "")):
                    mesh, result = outcome()
                lines = [json.dumps(result)] if as_json else [SUMMARY.format(**result), *extras.paths(path).values()]
                print(*lines, sep="\n", flush=True)
                if mesh is not None:
                    display(mesh, path.name)
    if failures:
        raise typer.Exit(1)


def _viewer() -> Callable[[Trimesh, str], None]:
    from .. import preview

    preview.check_viewer()
    return preview.show


def _name(group: list[Path]) -> str:
    return "merged" if len(group) > 1 else group[0].resolve().name if group[0].is_dir() else group[0].stem


def _title(group: list[Path]) -> str:
    return " + ".join(map(str, group if len(group) < 10 else [group[0], f"{len(group) - 1:,} more"]))


@contextmanager
def _going_on(failures: list[str]) -> Iterator[None]:
    """One bad scan stops no other."""
    try:
        yield
    except (InputError, OSError) as error:
        complain(error)
        failures.append(str(error))


@contextmanager
def _naming(group: list[Path]) -> Iterator[None]:
    from torch import OutOfMemoryError

    try:
        yield
    except OutOfMemoryError:
        raise InputError(f"{_title(group)}: the GPU is out of memory: give --max-memory, or --device cpu") from None
    except (InputError, MemoryError) as error:
        cause = error if isinstance(error, InputError) else "out of memory: give --max-memory"
        raise InputError(f"{_title(group)}: {cause}") from None
