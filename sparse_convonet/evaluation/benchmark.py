"""The paper's protocol: one method on the scenes of a data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zlib import crc32

import numpy as np
from trimesh import Trimesh

from ..data import CubeScene, StoredScenes
from ..data import cube_examples as examples
from ..data.cube_stream import check_suits
from ..io import Cloud
from ..meshing import whole_surface
from ..models import Field, Model
from ..models.cube import CubeConfig, cube_field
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


def summarise(results: Sequence[tuple[Path, Scores]]) -> Scores:
    """As in the paper, the mean over classes of each class's mean. Of memory, the highest."""
    classes: dict[Path, list[Scores]] = {}
    for folder, scores in results:
        classes.setdefault(folder.parent, []).append(scores)
    means = {key: np.mean([np.mean([s[key] for s in rows]) for rows in classes.values()]) for key in results[0][1]}
    peak = max(scores["peak_memory_mb"] for _, scores in results)
    return {key: float(mean) for key, mean in means.items()} | {"peak_memory_mb": peak, "scenes": len(results)}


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
    field = _in_cube(field) if field.bounds is None else field
    surface = whole_surface(field)
    vertices = field.grid.to_world(surface.vertices).cpu().numpy() / examples.frame_scale(method.config)
    return Trimesh(vertices, surface.faces.cpu().numpy(), process=False)


def _in_cube(field: Field) -> Field:
    """A field on a grid of its own, which may be turned, on the lattice and within the bounds that the others have."""
    points = field.grid.to_world(field.points).float()
    return cube_field(CubeConfig(threshold=0.5), points, lambda xyz: field.logits(field.grid.to_voxels(xyz))[:, 0])
