"""Batches from a data set or a preset. As in `Stream`, any batch follows from the seed and its number alone."""

from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
from numpy.random import Generator

from ...errors import InputError
from ...io import Cloud
from ...models import Batch, DenseBatch, SparseConfig
from ..stream import DataConfig
from . import examples as examples
from .datasets import SPLITS, GeneratedScenes, Split, StoredScenes
from .scenes import CubeScene, Preset, Recipe


class CubeStream:
    def __init__(self, config: DataConfig, model: Any, seed: tuple[int, ...], split: Split = "train") -> None:
        """For the kind of model that the config `model` describes."""
        self.config, self.model, self.seed, self.split = config, model, seed, split
        self.scenes: GeneratedScenes | StoredScenes
        if config.source in get_args(Preset):
            furniture, preset = Path(config.furniture) if config.furniture else None, cast(Preset, config.source)
            recipe = Recipe(points=max(2 * (config.points or examples.ROOM_POINTS), 1000))
            self.scenes = GeneratedScenes(
                preset, recipe, furniture, config.furniture_up, keep=2 * config.scans_in_memory
            )
        else:
            self.scenes = StoredScenes(Path(config.source), split)
        check_suits(model, self.scenes.are_rooms, config.source)

    def batches(self, numbers: range) -> list[Any]:
        size, join = self.config.batch_size, Batch.join if isinstance(self.model, SparseConfig) else DenseBatch.join
        return [join([self._example(number * size + slot) for slot in range(size)]) for number in numbers]

    def trials(self, count: int) -> list[examples.Trial]:
        """Of different scenes, as far as there are that many."""
        count = min(count, len(self.scenes)) if isinstance(self.scenes, StoredScenes) else count
        return [examples.trial(*self._observed(number)[1:], self.model) for number in range(count)]

    def _example(self, number: int) -> Any:
        config, shown = self.config, self._observed(number)
        if isinstance(self.model, SparseConfig):
            return examples.sparse_example(*shown, self.model, config.queries, config.near, config.crop_voxels)
        return examples.dense_example(*shown, self.model, config.queries, config.near)

    def _observed(self, number: int) -> tuple[Generator, CubeScene, Cloud]:
        config, rng, rooms = self.config, np.random.default_rng([*self.seed, 3, number]), self.scenes.are_rooms
        kind = examples.input_kind(self.model)
        if isinstance(self.scenes, StoredScenes):
            epoch, place = divmod(number, len(self.scenes))
            order = np.random.default_rng([*self.seed, 1, epoch]).permutation(len(self.scenes))
            scene = self.scenes.load(order[place], rng, voxels=kind == "voxels")
        else:
            sliding = number // config.examples_per_scan + int(rng.integers(config.scans_in_memory))
            scene = self.scenes.make(
                (SPLITS.index(self.split), *self.seed), sliding if self.split == "train" else number
            )
        scene = examples.mirrored(rng, scene) if rooms else scene
        points = config.points or (examples.ROOM_POINTS if rooms else examples.OBJECT_POINTS)
        return rng, scene, examples.observe(rng, scene, kind, points, config.noise)


def check_suits(model: Any, rooms: bool, source: object) -> None:
    """Whether a model, given by its config, is one for such scenes."""
    frame, wants_voxels = getattr(model, "frame", "any"), examples.input_kind(model) == "voxels"
    if frame == ("object" if rooms else "room") or (rooms and wants_voxels):
        wanted = "voxels of objects" if wants_voxels else f"{frame}s (see model.frame)"
        raise InputError(f"{source} holds {'rooms' if rooms else 'objects'}, and the model is one for {wanted}")
