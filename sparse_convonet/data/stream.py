"""An endless stream of batches, in which any batch follows from the seed and its number alone."""

from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from threadpoolctl import threadpool_limits

from ..io import Up
from ..models import Batch
from ..settings import Settings
from .examples import make_example
from .rooms import Room, generate_object, generate_room
from .scanners import Scan, depth_camera, handheld, meshed, tripod


class DataConfig(Settings):
    source: str = "scans"  # simulated scans of rooms; the preset `paper` or `objects`; or a data set's folder
    batch_size: int = Field(default=2, gt=0, le=512)
    crop_voxels: int = Field(default=2500, ge=100)  # the typical area of surface in an example
    queries: int = Field(default=4500, ge=100)  # for each example
    rays: int = Field(default=600_000, ge=10_000)  # for each scan
    examples_per_scan: int = Field(default=24, gt=0)
    scans_in_memory: int = Field(default=48, gt=0)
    # For presets and data sets:
    furniture: str | None = None  # a folder of meshes that a preset uses in place of the built-in pieces
    furniture_up: Up = "y"
    points: int | None = Field(default=None, ge=100)  # in an input; by default, as in the paper
    noise: float = Field(default=0.005, ge=0)
    near: float = Field(default=0.75, ge=0, le=1)  # the share of queries drawn near the surface; the paper's is 0

    @model_validator(mode="after")
    def _furnishes_a_preset(self) -> Self:
        if self.furniture and self.source not in ("paper", "objects"):
            raise ValueError("furniture needs data.source=paper or data.source=objects")
        return self


def scan_something(rng: np.random.Generator, rays: int) -> tuple[Room, Scan]:
    """A random room or object, and a scan of it by a random scanner."""
    while True:
        lone = rng.random() < 0.1
        room = generate_object(rng) if lone else generate_room(rng)
        odds = [0.4, 0.6, 0, 0] if lone else [0.44, 0.24, 0.16, 0.16]
        scanner = (handheld, meshed, tripod, depth_camera)[rng.choice(4, p=odds)]
        if len(room.viewpoints) >= 10 and len(scan := scanner(rng, room, rays)) > rays // 100:
            return room, scan


class Stream:
    """Scanning a room costs more than cropping it, so batches draw on a window of scans that slides along."""

    def __init__(self, config: DataConfig, seed: tuple[int, ...]) -> None:
        self.config, self.seed = config, seed
        self._scans: dict[int, tuple[Room, Scan]] = {}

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

    def _scan(self, number: int) -> tuple[Room, Scan]:
        return scan_something(np.random.default_rng([*self.seed, 2, number]), self.config.rays)

    def _example(self, number: int, source: int) -> Batch:
        rng = np.random.default_rng([*self.seed, 3, number])
        return make_example(rng, *self._scans[source], self.config.crop_voxels, self.config.queries)
