"""An endless stream of batches, in which any batch follows from the seed and its number alone."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field, field_validator, model_validator
from threadpoolctl import threadpool_limits

from ..io import Up, up_vector
from ..models import Batch
from ..preprocess import Patches
from ..preprocess.alignment import find_axes, turned_up
from ..settings import Settings
from .catalogue import scan_something
from .examples import Subject, make_example
from .own_scans import OwnScans
from .scenes.meshes import MeshLibrary
from .sensors.scan import Scan
from .simulation import Simulation


class DataConfig(Settings):
    source: str = "simulated"  # scans of generated scenes; the preset `paper` or `objects`; or a data set's folder
    scans: str | None = None  # a folder of the user's own, which join the simulated ones
    scans_share: float = Field(default=0.75, gt=0, le=1)
    batch_size: int = Field(default=2, gt=0, le=512)
    crop_voxels: int = Field(default=2500, ge=100)  # the typical area of surface in an example's finest crop
    queries: int = Field(default=4500, ge=100)  # for that crop
    rays: int = Field(default=600_000, ge=10_000)  # the most for a scan
    examples_per_scan: int = Field(default=24, gt=0)
    scans_in_memory: int = Field(default=48, gt=0)
    furniture: str | None = (
        None  # a folder of meshes: simulated scans add them to the built-in pieces, and presets use no other
    )
    furniture_up: Up = "y"
    # For presets and data sets:
    points: int | None = Field(default=None, ge=100)  # in an input; by default, as in the paper
    noise: float = Field(default=0.005, ge=0)
    near: float = Field(default=0.75, ge=0, le=1)  # the share of queries drawn near the surface; the paper's is 0

    @field_validator("source")
    @classmethod
    def _from_format_1(cls, source: str) -> str:
        return "simulated" if source == "scans" else source

    @model_validator(mode="after")
    def _furnishes_generated_scenes(self) -> Self:
        if self.furniture and self.source not in ("simulated", "paper", "objects"):
            raise ValueError("furniture needs generated scenes: set data.source to simulated, paper or objects")
        if self.scans and self.source != "simulated":
            raise ValueError("data.scans is for the sparse model, with data.source=simulated")
        return self


class Stream:
    """Scanning a room costs more than cropping it, so batches draw on a window of scans that slides along."""

    def __init__(self, config: DataConfig, model: Any, seed: tuple[int, ...], validation: bool = False) -> None:
        """For the sparse model that the config `model` describes."""
        self.config, self.model, self.seed = config, model, seed
        self.meshes = MeshLibrary(Path(config.furniture), config.furniture_up) if config.furniture else None
        self.own = OwnScans(Path(config.scans), validation, config.rays) if config.scans else None
        self._scans: dict[int, tuple[Subject, Scan, float]] = {}

    def batches(self, numbers: range) -> list[Batch]:
        """Made on as many threads as torch uses."""
        size = self.config.batch_size
        examples = range(numbers.start * size, numbers.stop * size)
        sources = [self._source(example) for example in examples]
        oldest = examples.start // self.config.examples_per_scan
        self._scans = {number: scan for number, scan in self._scans.items() if number >= oldest}
        missing = sorted(set(sources) - set(self._scans))
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(torch.get_num_threads()) as pool:
            self._scans |= zip(missing, pool.map(self._scan, missing), strict=True)
            made = list(pool.map(self._example, examples, sources))
        return [Batch.join(made[first : first + size]) for first in range(0, len(made), size)]

    def _source(self, example: int) -> int:
        ahead = np.random.default_rng([*self.seed, 1, example]).integers(self.config.scans_in_memory)
        return example // self.config.examples_per_scan + int(ahead)

    def _scan(self, number: int) -> tuple[Subject, Scan, float]:
        rng = np.random.default_rng([*self.seed, 2, number])
        if self.own and rng.random() < self.config.scans_share:
            return self.own.draw(rng)
        room, scan = scan_something(rng, self.config.rays, self.meshes)
        patches = Patches.of(scan.points.astype(float), np.arange(len(scan)))
        return Simulation(room, turned_up(find_axes(patches), up_vector("z"))), scan, patches.voxel_size

    def _example(self, number: int, source: int) -> Batch:
        rng, config = np.random.default_rng([*self.seed, 3, number]), self.config
        return make_example(rng, *self._scans[source], self.model, config.crop_voxels, config.queries)
