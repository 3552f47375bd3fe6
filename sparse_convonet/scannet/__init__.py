"""Whole data sets of scenes: ScanNet, Matterport3D and the paper's copies of them."""

from .batch import TABLE, reconstruct_scenes
from .ranks import Ranks, join_ranks
from .recipe import Recipe
from .records import Row
from .scenes import Scene, find_scenes

__all__ = ["TABLE", "Ranks", "Recipe", "Row", "Scene", "find_scenes", "join_ranks", "reconstruct_scenes"]
