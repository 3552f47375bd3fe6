"""`tools/reconstruct_scannet.py`."""

import json
from collections import Counter
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from . import options
from .sizes import MaxMemory
from .startup import quick_imports
from .terminal import complain, working

SCORES = ("chamfer_l1", "normal_consistency", "f_score")


def reconstruct_scannet(
    path: Annotated[Path | None, Argument(help="A data set's root, a scene's folder, a split list or a scan.")] = None,
    out: Annotated[Path, Option("--out", "-o", help="The folder for the results.")] = Path("out"),
    source: Annotated[
        Literal["clean_2", "clean", "sens", "house", "regions"] | None,
        Option(help="Which of a scene's files to read.", show_default="the first that it has"),
    ] = None,
    root: Annotated[Path | None, Option(help="Where a split list's scenes are.", show_default="beside it")] = None,
    align: Annotated[bool, Option("--align", help="Apply ScanNet's axisAlignment where there is one.")] = False,
    points: Annotated[int | None, Option(help="Draw this many points.", min=1, max=100_000_000)] = None,
    noise: Annotated[float, Option(help="Add Gaussian noise of this deviation, in the scene's units.", min=0)] = 0,
    normals: Annotated[
        bool | None,
        Option(
            "--normals/--bare", help="Whether the model is given normals.", show_default="not with --points or --noise"
        ),
    ] = None,
    seed: Annotated[int, Option(help="Of the points and the noise.", min=0)] = 0,
    threshold: Annotated[float | None, Option(help="Of the F-score.", show_default="2 cm")] = None,
    checkpoint: options.Checkpoint = None,
    voxel_size: options.VoxelSize = None,
    engine: options.Engine = "native",
    device: options.Device = None,
    watertight: options.Watertight = False,
    fill: options.Fill = False,
    max_memory: MaxMemory = None,
    as_json: options.Json = False,
) -> None:
    """Reconstruct and score ScanNet or Matterport3D scenes or, given none, a generated room."""
    with quick_imports():
        from .. import scannet

    model = {"checkpoint": checkpoint, "engine": engine, "device": device, "max_memory": max_memory}
    mesh = {"voxel_size": voxel_size, "watertight": watertight, "fill": fill, "threshold": threshold}
    scan = {"align": align, "points": points, "noise": noise, "seed": seed}
    scan["normals"] = not (points or noise) if normals is None else normals
    chosen = scannet.SceneOptions.parse(model | mesh | scan, "options")
    scenes = scannet.find_scenes(path or _write_demo_scan(out, as_json), source, root)
    with scannet.join_ranks() as ranks:
        watch = working if ranks.rank == 0 else nullcontext
        rows = scannet.reconstruct_scenes(scenes, out, chosen, ranks, watch, partial(_report, as_json=as_json))
    if ranks.rank == 0:  # only now: torchrun stops every rank once one has failed
        counts = Counter(row["status"] for row in rows)
        if not as_json:
            print(
                out / scannet.TABLE, "", ", ".join([*(f"{n} {status}" for status, n in counts.items()), *_means(rows)])
            )
        raise typer.Exit(int("failed" in counts))


def _report(row: dict[str, Any], as_json: bool) -> None:
    if row["status"] == "failed":
        complain(f"{row['scene']}: {row['error']}")
    if as_json:
        print(json.dumps(row) + "\n", end="", flush=True)  # one write, as other ranks print too
    elif row["status"] != "failed":
        cost = "finished before" if row["status"] == "skipped" else f"{row['seconds']:.1f} s"
        facts = ", ".join([f"{row['faces']:,} faces", *_means([row]), cost])
        print(f"{row['mesh']}  {facts}\n", end="", flush=True)


def _means(rows: list[dict[str, Any]]) -> list[str]:
    columns = {name: [row[name] for row in rows if name in row] for name in SCORES}
    return [f"{name} {mean(values):.4g}" for name, values in columns.items() if values]


def _write_demo_scan(out: Path, quiet: bool) -> Path:
    from trimesh import PointCloud

    from ..atomic import atomic_path
    from ..data import demo_scan
    from ..io.paths import check_writable

    path = out / "scans" / "demo_room.ply"
    check_writable(path)
    with working("Scanning a generated room"), atomic_path(path) as temporary:
        PointCloud(demo_scan().points).export(temporary)
    if not quiet:
        print(f"{path}  a scan of a generated room")
    return path
