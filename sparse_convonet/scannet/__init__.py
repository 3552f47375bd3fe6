"""Whole data sets of scenes: ScanNet, Matterport3D and the paper's copies of them."""

from .batch import TABLE, reconstruct_scenes
from .ranks import join_ranks
from .recipe import Recipe
from .scenes import find_scenes

__all__ = ["TABLE", "Recipe", "find_scenes", "join_ranks", "reconstruct_scenes"]
