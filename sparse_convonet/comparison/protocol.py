"""Who takes part in a comparison, and on what terms."""

import json
import logging
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..data import StoredScenes
from ..errors import InputError
from ..evaluation.methods import read_method
from ..evaluation.poisson import Poisson
from ..models import SparseConfig
from ..training import Config
from ..training.run import BEST, LAST

MINUTES = 5
VALIDATIONS, VALIDATION_SCENES = 6, 8
# A new sparse model learns in the frame that the dense ones have, and like them on one whole scene at a time.
IN_CUBE = [
    "model.kind=sparse_cube",
    "data={batch_size: 1, crop_voxels: 100000}",
    "training={guided_steps: 40, warm_up_steps: 10}",
]

Candidate = Path | Poisson | Config  # a checkpoint to load, the classical baseline, or a model to train


@dataclass(frozen=True)
class Terms:
    minutes: float | None = None  # of training for each model, without compiling, making data and validating
    train_data: Path | None = None  # by default, generated rooms
    test_data: Path | None = None
    rooms: int = 300  # to generate for training
    test_rooms: int = 20
    overrides: Sequence[str] = ()  # for every model's config
    device: str | None = None
    scenes: int | None = None  # that each model may see. It stops when either budget is spent; with neither, at MINUTES
    seeds: int = 1  # runs of each model
    furniture: Path | None = None  # Y-up meshes for the generated rooms

    @property
    def budget(self) -> tuple[float | None, int | None]:
        return MINUTES if self.minutes is None and self.scenes is None else self.minutes, self.scenes


def candidates_of(names: Sequence[str], terms: Terms, train_data: Path) -> dict[str, Candidate]:
    """By the names that their results will have."""
    minutes, scenes = terms.budget
    if terms.furniture and terms.train_data:
        raise InputError("furniture is for generated rooms, so it does not go with training data")
    shared = [
        f"data.source={json.dumps(str(train_data), ensure_ascii=False)}",
        "training.minutes=null" if minutes is None else f"training.minutes={minutes:f}",
        f"training={{steps: {scenes or 'null'}, clock: steps, validate_every: null}}",
        f"training={{validations: {VALIDATIONS}, validation_batches: {VALIDATION_SCENES}}}",
    ]
    candidates: dict[str, Candidate] = {}
    for name in names:
        candidate = read_method(name, shared)
        if isinstance(candidate, Config):
            candidate = Config.load(name, [*shared, *_in_cube(candidate, terms), *terms.overrides])
            if scenes:
                steps = {"steps": max(scenes // candidate.data.batch_size, 1)}
                candidate = candidate.model_copy(update={"training": candidate.training.model_copy(update=steps)})
        if (key := _key(name)) in (*candidates, "data"):
            raise InputError(f"{name} would be called '{key}', which is taken: rename it")
        if isinstance(candidate, Poisson) and (cause := _why_no_open3d()):
            logging.getLogger(__name__).warning(f"{key} is left out, as it needs Open3D ({cause})")
        else:
            candidates[key] = candidate
    if not candidates:
        raise InputError("there is nothing to compare")
    return candidates


def _why_no_open3d() -> str | None:
    """It may be installed and still lack a library. Another process tries, so that this one stays small."""
    trial = subprocess.run([sys.executable, "-c", "import open3d"], capture_output=True, text=True)
    return (trial.stderr.strip() or "it crashes").splitlines()[-1] if trial.returncode else None


def _in_cube(config: Config, terms: Terms) -> list[str]:
    if type(config.model) is not SparseConfig or config.training.start_from:
        return []
    are_rooms = not terms.train_data or StoredScenes(terms.train_data, "train").are_rooms
    return [*IN_CUBE, f"model.frame={'room' if are_rooms else 'object'}"]


def _key(name: str) -> str:
    """A run's checkpoint goes by the name of its folder."""
    path = Path(name)
    return path.resolve().parent.name if path.name in (BEST, LAST) else path.stem
