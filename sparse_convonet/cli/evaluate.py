"""`sparse-convonet evaluate`."""

import json
import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import InputError
from ..io import read_mesh, write_mesh
from . import options
from .terminal import working


def evaluate(
    subject: Annotated[
        str, Argument(help="A checkpoint, 'shipped', 'poisson' or 'poisson_trimmed'; or a mesh file to score.")
    ],
    truth: Annotated[Path, Argument(help="A data set's folder for a method; the true mesh or cloud for a mesh.")],
    split: Annotated[str, Option(help="The data set's list of scenes.")] = "test",
    metres: Annotated[
        float | None, Option(min=1e-9, help="Score in metres, with this many to a unit.", show_default="1 for a mesh")
    ] = None,
    threshold: Annotated[
        float | None, Option(help="The occupancy at a unit-cube model's surface.", show_default="the checkpoint's")
    ] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder that gets each scene's mesh.")] = None,
    engine: options.Engine = "native",
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Score a method on a data set by the paper's protocol, or a mesh against the truth in metres."""
    if metres is not None and not math.isfinite(metres):
        raise InputError(f"--metres {metres} is not a length")
    if truth.is_dir():
        scores = _score_method(subject, truth, split, metres, threshold, out, engine, device)
    elif out or threshold is not None:
        raise InputError(f"{'--out' if out else '--threshold'} is for a data set, and {truth} is not a folder")
    else:
        scores = _score_mesh(Path(subject), truth, metres or 1)
    print(json.dumps(scores) if as_json else "\n".join(f"{name:<19} {value:.4g}" for name, value in scores.items()))


def _score_method(
    name: str,
    root: Path,
    split: str,
    metres: float | None,
    threshold: float | None,
    out: Path | None,
    engine: options.Engine,
    device: str | None,
) -> dict[str, float]:
    from ..data import StoredScenes
    from ..evaluation import benchmark
    from ..evaluation.methods import read_method
    from ..models import Model, load_model
    from ..models.unit_cube import CubeConfig
    from ..training import Config

    method, results = read_method(name), []
    if isinstance(method, Config):
        raise InputError(f"{name} is the config of a model: train it, and give its checkpoint")
    loaded = load_model(method, device, engine) if isinstance(method, Path) else method
    if threshold is not None:
        if not (isinstance(loaded, Model) and isinstance(loaded.config, CubeConfig)):
            raise InputError(f"--threshold is for unit-cube models, and {name} is not one")
        loaded.config = loaded.config.parse(loaded.config.model_dump() | {"threshold": threshold}, name)
    with working("Evaluating") as status:
        for outcome in benchmark.evaluate(loaded, StoredScenes(root, split), metres):
            results.append((outcome.folder, outcome.scores))
            if out and len(outcome.mesh.faces):
                write_mesh(outcome.mesh, out / outcome.folder.parent.name / f"{outcome.folder.name}.ply")
            status.update(f"Evaluated {len(results)} scenes")
    return benchmark.summarise(results)


def _score_mesh(path: Path, truth_path: Path, metres: float) -> dict[str, float]:
    """Only closed meshes have an inside, and so an IoU."""
    from ..evaluation import Protocol, surface_metrics
    from ..evaluation.overlap import mesh_iou
    from ..io import read_cloud

    truth, mesh = read_mesh(truth_path), read_mesh(path)
    if not len(mesh.faces):
        raise InputError(f"{path} has no faces, so it is not a mesh")
    protocol = Protocol.in_metres(truth.area or mesh.area, metres)
    scores = surface_metrics(mesh, truth if len(truth.faces) else read_cloud(truth_path), protocol)
    closed = len(truth.faces) and truth.is_watertight and mesh.is_watertight
    return {"iou": mesh_iou(mesh, truth), **scores} if closed else scores
