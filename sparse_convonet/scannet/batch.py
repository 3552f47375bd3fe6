"""Reconstruct and score each scene that is not finished, and tabulate them all."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .. import preview
from ..budget import within
from ..errors import InputError
from ..evaluation import metered
from ..io import write_mesh
from ..io.paths import check_outputs
from ..io.scene_folders import SceneFiles
from ..models import Model, load_model
from ..models.checkpoint import SHIPPED
from ..reconstruction import reconstruct
from .inputs import axis_alignment, load_scan, score
from .options import SceneOptions
from .ranks import Ranks
from .records import Row, recall, remember, stamps, write_table

TABLE = "metrics.csv"
log = logging.getLogger(__name__)


def reconstruct_scenes(
    scenes: list[SceneFiles],
    out: Path,
    options: SceneOptions,
    ranks: Ranks = Ranks(),  # noqa: B008
    watch: Callable[[str], AbstractContextManager[Any]] = nullcontext,
    report: Callable[[Row], None] = lambda row: None,
) -> list[Row]:
    """A row for each scene, whose `status` is "done", "skipped" or "failed".

    The work on a scene runs inside `watch(its title)`, and its row is then given to `report`.
    """
    outputs = [path for scene in scenes for path in _outputs(scene, out)]
    check_outputs([out / TABLE, *outputs], [options.checkpoint, *(path for scene in scenes for path in scene.files)])
    model = load_model(options.checkpoint, options.device, options.engine)
    settings = options.model_dump() | {
        "checkpoint": hashlib.sha256((options.checkpoint or SHIPPED).read_bytes()).hexdigest(),
        "device": model.device.type,
        "package": version("sparse-convonet"),
    }
    options = options.model_copy(update={"max_memory": options.max_memory or ranks.memory})

    rows, share = [], ranks.share(scenes)
    for number, scene in enumerate(share, start=1):
        with watch(f"{scene.name} ({number} of {len(share)})"):
            rows.append(_attempt(scene, out, model, options, settings))
        report(rows[-1])
    rows = ranks.gather(rows)
    if ranks.rank == 0:
        write_table(out / TABLE, rows)
    return rows


def _outputs(scene: SceneFiles, out: Path) -> tuple[Path, Path, Path]:
    return out / f"{scene.name}.ply", out / f"{scene.name}.png", out / "records" / f"{scene.name}.json"


def _attempt(scene: SceneFiles, out: Path, model: Model, options: SceneOptions, settings: dict[str, Any]) -> Row:
    mesh, picture, record = _outputs(scene, out)
    try:
        inputs = settings | {"scan": scene.scan.name, "inputs": stamps(scene.files)}
        results = recall(record, inputs | {"outputs": stamps([mesh, picture])})
        status = "done" if results is None else "skipped"
        if results is None:
            with within(options.max_memory):
                results = _process(scene, mesh, picture, model, options)
            remember(record, inputs | {"outputs": stamps([mesh, picture])}, results)
        return {"scene": scene.name, "status": status, **results, "scan": str(scene.scan), "mesh": str(mesh)}
    except Exception as error:  # whatever is wrong with one scene, the others go on
        cause = str(error) if isinstance(error, InputError | OSError) else repr(error)
        return {"scene": scene.name, "status": "failed", "scan": str(scene.scan), "error": " ".join(cause.split())}


def _process(scene: SceneFiles, mesh_path: Path, picture_path: Path, model: Model, options: SceneOptions) -> Row:
    alignment = axis_alignment(scene) if options.align else None
    with metered() as cost:
        log.info("reading")
        cloud = load_scan(scene, options, alignment)
        log.info(f"reconstructing from {len(cloud):,} points")
        mesh = reconstruct(
            cloud, model, **options.model_dump(include={"voxel_size", "max_memory", "watertight", "fill"})
        )
        write_mesh(mesh, mesh_path)
    log.info("drawing")
    preview.write_picture(preview.render(mesh), picture_path)
    log.info("scoring")
    return {
        **score(mesh, scene, options, alignment),
        "seconds": cost.seconds,
        "peak_memory_mb": round(cost.peak_bytes / 1e6),
        "points": len(cloud),
        "faces": len(mesh.faces),
        "voxel_size": mesh.metadata["voxel_size"],
        "aligned": "no" if alignment is None else "yes",
    }
