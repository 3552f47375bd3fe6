"""Numbered unit-cube scenes, from files or generated."""

from collections.abc import Callable
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock, Timeout
from numpy.random import Generator

from ...atomic import atomic_path
from ...errors import InputError
from ...io import Up
from . import files
from .furniture import Furniture
from .scenes import CubeScene, Preset, Recipe, cube_object, cube_room

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
RECORD = "recipe.txt"


def split_sizes(count: int) -> dict[Split, int]:
    """The paper's 75%, 5% and 20%, of three things or more."""
    val, test = max(count // 20, 1), max(count // 5, 1)
    return {"train": count - val - test, "val": val, "test": test}


class StoredScenes:
    def __init__(self, root: Path, split: str) -> None:
        self.root, self.folders = root, files.list_scenes(root, split)
        self.are_rooms = files.is_room(self.folders[0])

    def __len__(self) -> int:
        return len(self.folders)

    def load(self, index: int, rng: Generator, voxels: bool = False) -> CubeScene:
        return files.read_scene(self.folders[index], rng, voxels)


class GeneratedScenes:
    """Endless. A scene follows from the seed and its number alone."""

    def __init__(
        self, preset: Preset, recipe: Recipe, furniture: Path | None = None, up: Up = "y", files: int = 1, keep: int = 0
    ) -> None:
        self.recipe, self.are_rooms = recipe, preset == "paper"
        self.files = files if self.are_rooms else 1
        self.furniture = Furniture(furniture, up, self.files * recipe.points // (3 if self.are_rooms else 1))
        self.make = lru_cache(keep)(self._make)

    def category(self, index: int) -> str:
        return f"rooms_{self._objects(index):02d}" if self.are_rooms else "objects"

    def make_apart(self, split: Split, seed: int, index: int) -> CubeScene:
        """With meshes that no other split has, if there are enough to go round."""
        paths = self.furniture.paths
        if len(paths) >= len(SPLITS):
            sizes = split_sizes(len(paths))
            owners = np.random.default_rng(0).permutation(np.repeat(list(sizes), list(sizes.values())))
            paths = list(compress(paths, owners == split))
        return self._make((SPLITS.index(split), seed), index, self.furniture.only(paths))

    def _objects(self, index: int) -> int:
        return sorted(self.recipe.sizes)[index % len(self.recipe.sizes)]

    def _make(self, seed: tuple[int, ...], index: int, furniture: Furniture | None = None) -> CubeScene:
        rng, furniture = np.random.default_rng([*seed, 4, index]), furniture or self.furniture
        if self.are_rooms:
            return cube_room(rng, self.recipe, furniture, self._objects(index), self.files)
        return cube_object(rng, self.recipe, furniture)


def write_dataset(
    root: Path,
    scenes: GeneratedScenes,
    counts: dict[Split, int],
    seed: int = 0,
    report: Callable[[float], None] = lambda share: None,
) -> None:
    """Write, or finish writing, a data set. The lists come last, so that an unfinished one cannot be read."""
    furniture = [scenes.furniture.up, *(path.name for path in scenes.furniture.paths)]
    record = repr([scenes.are_rooms, scenes.recipe.model_dump(), scenes.files, counts, seed, furniture])
    try:
        with FileLock(root / ".lock", timeout=0):
            if any(root.glob("[!.]*")) and not _holds(root / RECORD, record):
                raise InputError(f"{root} holds other files or other scenes: choose another folder")
            _write_text(root / RECORD, record)
            jobs, lists = [(split, index) for split in counts for index in range(counts[split])], dict[Path, str]()
            for number, (split, index) in enumerate(jobs):
                folder = root / scenes.category(index) / f"{number:08d}"
                if not folder.is_dir():
                    unfinished = folder.with_name(f".{folder.name}")
                    files.write_scene(unfinished, scenes.make_apart(split, seed, index), scenes.files)
                    unfinished.rename(folder)
                listing = folder.with_name(f"{split}.lst")
                lists[listing] = f"{lists.get(listing, '')}{folder.name}\n"
                report((number + 1) / len(jobs))
            for path, names in lists.items():
                _write_text(path, names)
    except Timeout:
        raise InputError(f"another process is writing in {root}") from None


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text("utf-8", "replace") == text


def _write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
