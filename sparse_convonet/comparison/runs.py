"""Make data, train, evaluate, report. Each stage leaves its result in the folder, and is skipped if that is there."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from hashlib import sha256
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np

from ..atomic import atomic_path
from ..data import GeneratedScenes, Recipe, StoredScenes, write_dataset
from ..data.unit_cube.datasets import Split
from ..data.unit_cube.stream import check_suits
from ..evaluation import benchmark
from ..evaluation.poisson import Poisson
from ..models import Checkpoint, load_model
from ..sparse import EngineName, choose_device
from ..training import Config, train
from ..training.run import LAST
from . import report
from .protocol import VALIDATION_SCENES, Candidate, Terms, candidates_of
from .seeds import pooled
from .tables import SCORES

DEFAULT_METHODS = ("sparse_vol", "dense_triplane", "dense_grid64", "poisson")
# Inputs need few points, and learning wants many labels.
TRAINING_RECIPE = Recipe(points=25_000, queries=200_000, hollow=0.4)
SCORING = 2  # scores that another version stored are made again

Say = Callable[[str], None]


def compare(names: Sequence[str], terms: Terms, folder: Path, say: Say = lambda _: None) -> dict[str, dict[str, Any]]:
    """The results by name, which are also in the folder's results.json."""
    train_data = (terms.train_data or folder / "data/train").resolve()
    test_data = (terms.test_data or terms.train_data or folder / "data/test").resolve()
    candidates = candidates_of(names, terms, train_data)
    for candidate in candidates.values():  # a missing device or engine is reported before any rooms are made
        choose_device(terms.device, candidate.engine if isinstance(candidate, Config) else "native")
    if not (terms.test_data or terms.train_data):
        say("making test rooms")
        write_dataset(test_data, GeneratedScenes("paper", Recipe(), terms.furniture), {"test": terms.test_rooms})
    scenes = StoredScenes(test_data, "test")
    for name, candidate in candidates.items():  # before any training, so that a bad entry wastes no time
        if not isinstance(candidate, Poisson):
            model = candidate.model if isinstance(candidate, Config) else Checkpoint.read(candidate).config
            check_suits(model, scenes.are_rooms, f"{name}: {test_data}")
    if not terms.train_data and any(isinstance(candidate, Config) for candidate in candidates.values()):
        say("making training rooms")
        counts: dict[Split, int] = {"train": terms.rooms, "val": min(VALIDATION_SCENES, terms.rooms)}
        write_dataset(train_data, GeneratedScenes("paper", TRAINING_RECIPE, terms.furniture), counts)

    results = {}
    for name, candidate in candidates.items():
        runs = [_result(name, candidate, folder / name, scenes, terms.device, say)]
        if isinstance(candidate, Config):
            for more in range(1, terms.seeds):
                again, title = candidate.model_copy(update={"seed": candidate.seed + more}), f"seed_{more}"
                runs.append(_result(f"{name}/{title}", again, folder / name / title, scenes, terms.device, say))
        results[name] = pooled(runs)
        _write_json(folder / "results.json", results)
    report.write(results, scenes, folder)
    return results


def _result(
    name: str, candidate: Candidate, folder: Path, scenes: StoredScenes, device: str | None, say: Say
) -> dict[str, Any]:
    engine: EngineName = "native"
    facts: dict[str, Any] = {}
    if not isinstance(candidate, Config):
        method = candidate
    else:
        say(f"{name}: training")
        engine, method = candidate.engine, train(candidate, folder / "run", device)
        progress = Checkpoint.read(folder / "run" / LAST).run["progress"]
        examples = progress["step"] * candidate.data.batch_size
        facts = {
            "training_seconds": progress["seconds"],
            "steps": progress["step"],
            "scenes_seen": examples,
            "distinct_scenes_seen": min(examples, len(StoredScenes(Path(candidate.data.source), "train"))),
            "curve": progress["curve"],
        }
    content = method.read_bytes() if isinstance(method, Path) else repr(method).encode()
    terms = SCORING, engine, choose_device(device, engine), [(scene, scene.stat().st_mtime) for scene in scenes.folders]
    stamp = sha256(content + repr(terms).encode()).hexdigest()
    saved = folder / "scores.json"
    if not (saved.is_file() and json.loads(saved.read_bytes()).get("stamp") == stamp):
        say(f"{name}: evaluating")
        with ProcessPoolExecutor(1, get_context("spawn"), _end_with_parent) as fresh:  # so that its memory is its own
            scores = fresh.submit(_evaluate, method, scenes, folder, device, engine).result()
        _write_json(saved, {"stamp": stamp, **scores})
    return json.loads(saved.read_bytes())["summary"] | facts


def _end_with_parent() -> None:
    """A pool's worker would wait for ever if the comparison were killed."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    Thread(target=watch, daemon=True).start()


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
    classes = {name: {key: means[key] for key in SCORES} for name, means in benchmark.class_means(results).items()}
    summary = benchmark.summarise(results) | {"parameters": parameters, "classes": classes}
    return {"summary": summary, "scenes": {f"{scene.parent.name}/{scene.name}": scores for scene, scores in results}}


def _write_json(path: Path, values: object) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(values, indent=1), encoding="utf-8")
