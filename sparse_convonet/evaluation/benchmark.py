"""The paper's protocol: one method on the scenes of a data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zlib import crc32

import numpy as np
from trimesh import Trimesh

from ..data import CubeScene, StoredScenes
from ..data.unit_cube import examples as examples
from ..data.unit_cube.stream import check_suits
from ..io import Cloud
from ..meshing import Finish
from ..models import Model
from .meter import metered
from .metrics import THRESHOLD_METRES, Protocol, surface_metrics
from .overlap import iou
from .poisson import Poisson

Method = Model | Poisson
Scores = dict[str, float]


@dataclass(frozen=True)
class Outcome:
    folder: Path  # the scene's
    mesh: Trimesh
    scores: Scores  # the metrics, `seconds` from input to mesh, and the process's `peak_memory_mb` meanwhile


def evaluate(method: Method, scenes: StoredScenes, metres: float | None = None) -> Iterator[Outcome]:
    """Every method gets the same input for a scene. Given the `metres` in a unit, lengths are scored in metres."""
    config = method.config if isinstance(method, Model) else None
    check_suits(config, scenes.are_rooms, scenes.root)
    protocol = Protocol.paper(scenes.are_rooms)
    if metres:
        protocol = replace(protocol, threshold=THRESHOLD_METRES / metres, chamfer_scale=metres)
    for index, folder in enumerate(scenes.folders):
        scene, seen = shown(scenes, index, config)
        if index == 0:
            _warm_up(method, scene, seen)
        with metered() as cost:
            mesh = _mesh(method, scene, seen)
        costs = {"seconds": cost.seconds, "peak_memory_mb": cost.peak_bytes / 1e6}
        overlap = iou(mesh, scene.queries, scene.occupied)
        yield Outcome(folder, mesh, {"iou": overlap, **surface_metrics(mesh, scene.surface, protocol), **costs})


def shown(scenes: StoredScenes, index: int, config: object = None) -> tuple[CubeScene, Cloud]:
    """A scene and its input, which follows from the scene's name."""
    folder = scenes.folders[index].resolve()
    rng = np.random.default_rng(crc32(f"{folder.parent.name}/{folder.name}".encode()))
    kind, points = examples.input_kind(config), examples.ROOM_POINTS if scenes.are_rooms else examples.OBJECT_POINTS
    scene = scenes.load(index, rng, voxels=kind == "voxels")
    return scene, examples.observe(rng, scene, kind, points)


def class_means(results: Sequence[tuple[Path, Scores]]) -> dict[str, Scores]:
    classes: dict[str, list[Scores]] = {}
    for folder, scores in results:
        classes.setdefault(folder.absolute().parent.name, []).append(scores)
    return {name: _means(rows) for name, rows in classes.items()}


def _means(rows: list[Scores]) -> Scores:
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def summarise(results: Sequence[tuple[Path, Scores]]) -> Scores:
    """As in the paper, the mean over classes of each class's mean. Of memory, the highest."""
    peak = max(scores["peak_memory_mb"] for _, scores in results)
    return _means(list(class_means(results).values())) | {"peak_memory_mb": peak, "scenes": len(results)}


def _warm_up(method: Method, scene: CubeScene, seen: Cloud) -> None:
    """Load libraries and compile kernels."""
    if isinstance(method, Poisson):
        method.mesh(seen[:500])
    else:
        method.encode(examples.model_input(scene, seen, method.config)).occupancy(seen.points[:500])


def _mesh(method: Method, scene: CubeScene, seen: Cloud) -> Trimesh:
    if isinstance(method, Poisson):
        return method.mesh(seen)
    field = method.encode(examples.model_input(scene, seen, method.config))
    surface = field.surface(Finish(watertight=True))
    vertices = field.grid.to_world(surface.vertices).cpu().numpy() / examples.frame_scale(method.config)
    return Trimesh(vertices, surface.faces.cpu().numpy(), process=False)
