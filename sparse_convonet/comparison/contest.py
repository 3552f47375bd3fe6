"""Make data, train, evaluate, report. Each stage leaves its result in the folder, and is skipped if that is there."""

import json
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import atomic_path
from ..data import GeneratedScenes, Recipe, StoredScenes, write_dataset
from ..data.cube_stream import check_suits
from ..errors import InputError
from ..evaluation import benchmark
from ..evaluation.methods import read_method
from ..evaluation.poisson import Poisson
from ..models import Checkpoint, load_model
from ..sparse import EngineName
from ..training import Config, train
from ..training.run import LAST
from . import report

DEFAULT_METHODS = ("sparse_vol", "dense_triplane", "dense_grid64", "poisson")
VALIDATIONS, VALIDATION_SCENES = 6, 8
TRAINING_RECIPE = Recipe(points=25_000, queries=200_000)  # inputs need few points, and learning wants many labels

Say = Callable[[str], None]
Entrant = Path | Poisson | Config


@dataclass(frozen=True)
class Terms:
    minutes: float = 5  # of training for each model, without compiling, making data and validating
    train_data: Path | None = None  # by default, generated rooms
    test_data: Path | None = None
    rooms: int = 300  # to generate for training
    test_rooms: int = 20
    overrides: Sequence[str] = ()  # for every model's config
    device: str | None = None


def compare(names: Sequence[str], terms: Terms, folder: Path, say: Say = lambda _: None) -> dict[str, dict[str, Any]]:
    """The results by name, which are also in the folder's results.json."""
    train_data = (terms.train_data or folder / "data/train").resolve()
    test_data = (terms.test_data or terms.train_data or folder / "data/test").resolve()
    entrants = _entrants(names, terms, train_data)
    if not (terms.test_data or terms.train_data):
        say("making test rooms")
        write_dataset(test_data, GeneratedScenes("paper", Recipe()), {"test": terms.test_rooms})
    scenes = StoredScenes(test_data, "test")
    for name, entrant in entrants.items():  # before any training, so that a bad entry wastes no time
        if not isinstance(entrant, Poisson):
            model = entrant.model if isinstance(entrant, Config) else Checkpoint.read(entrant).config
            check_suits(model, scenes.are_rooms, f"{name}: {test_data}")
    if not terms.train_data and any(isinstance(entrant, Config) for entrant in entrants.values()):
        say("making training rooms")
        counts = {"train": terms.rooms, "val": min(VALIDATION_SCENES, terms.rooms)}
        write_dataset(train_data, GeneratedScenes("paper", TRAINING_RECIPE), counts)  # type: ignore[arg-type]

    results = {}
    for name, entrant in entrants.items():
        results[name] = _result(name, entrant, folder / name, scenes, terms.device, say)
        _write_json(folder / "results.json", results)
    report.write(results, scenes, folder)
    return results


def _entrants(names: Sequence[str], terms: Terms, train_data: Path) -> dict[str, Entrant]:
    shared = [
        f"data.source={json.dumps(str(train_data), ensure_ascii=False)}",
        f"training={{minutes: {terms.minutes:f}, steps: null, clock: steps, validate_every: null}}",
        f"training={{validations: {VALIDATIONS}, validation_batches: {VALIDATION_SCENES}}}",
    ]
    entrants: dict[str, Entrant] = {}
    for name in names:
        entrant = read_method(name, [*shared, *terms.overrides])
        if isinstance(entrant, Config) and entrant.model.kind == "sparse" and not entrant.training.start_from:  # type: ignore[attr-defined]
            entrant = Config.load(name, [*shared, *IN_CUBE, *_frame(terms), *terms.overrides])
        if (key := _key(name)) in (*entrants, "data"):
            raise InputError(f"{name} would be called '{key}', which is taken: rename it")
        if isinstance(entrant, Poisson) and not find_spec("open3d"):
            logging.getLogger(__name__).warning(f"{key} is left out: pip install 'sparse-convonet[open3d]'")
        else:
            entrants[key] = entrant
    if not entrants:
        raise InputError("there is nothing to compare")
    return entrants


IN_CUBE = ["model.kind=sparse_cube", "data={batch_size: 1, crop_voxels: 2500}", "training.guided_steps=100"]


def _frame(terms: Terms) -> list[str]:
    return ["model.frame=object"] if terms.train_data and not StoredScenes(terms.train_data, "train").are_rooms else []


def _key(name: str) -> str:
    """A run's checkpoint goes by the name of its folder."""
    path = Path(name)
    return path.resolve().parent.name if path.name in ("best.safetensors", LAST) else path.stem


def _result(
    name: str, entrant: Entrant, folder: Path, scenes: StoredScenes, device: str | None, say: Say
) -> dict[str, Any]:
    engine, method, facts = "native", entrant, dict[str, Any]()
    if isinstance(entrant, Config):
        say(f"{name}: training")
        engine, method = entrant.engine, train(entrant, folder / "run", device)
        progress = Checkpoint.read(folder / "run" / LAST).run["progress"]
        examples = progress["step"] * entrant.data.batch_size
        facts = {
            "training_seconds": progress["seconds"],
            "steps": progress["step"],
            "scenes_seen": examples,
            "distinct_scenes_seen": min(examples, len(StoredScenes(Path(entrant.data.source), "train"))),
            "curve": progress["curve"],
        }
    content = method.read_bytes() if isinstance(method, Path) else repr(method).encode()
    stamp = sha256(content + repr([(scene, scene.stat().st_mtime) for scene in scenes.folders]).encode()).hexdigest()
    saved = folder / "scores.json"
    if not (saved.is_file() and json.loads(saved.read_bytes()).get("stamp") == stamp):
        say(f"{name}: evaluating")
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that its memory is its own
            scores = fresh.submit(_evaluate, method, scenes, folder, device, engine).result()
        _write_json(saved, {"stamp": stamp, **scores})
    return json.loads(saved.read_bytes())["summary"] | facts


def _evaluate(
    source: Path | Poisson, scenes: StoredScenes, folder: Path, device: str | None, engine: EngineName
) -> dict[str, Any]:
    method, results = load_model(source, device, engine) if isinstance(source, Path) else source, []
    for index, outcome in enumerate(benchmark.evaluate(method, scenes)):
        results.append((outcome.folder, outcome.scores))
        if index in report.pictured(scenes):
            with atomic_path(report.mesh_path(folder, index)) as temporary:
                np.savez(temporary, vertices=outcome.mesh.vertices, faces=outcome.mesh.faces)
    parameters = 0 if isinstance(method, Poisson) else sum(weight.numel() for weight in method.parameters())
    summary = benchmark.summarise(results) | {"parameters": parameters}
    return {"summary": summary, "scenes": {f"{scene.parent.name}/{scene.name}": scores for scene, scores in results}}


def _write_json(path: Path, values: object) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(values, indent=1), encoding="utf-8")
