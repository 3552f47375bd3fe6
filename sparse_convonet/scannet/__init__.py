"""Whole data sets of scenes: ScanNet, Matterport3D and the paper's copies of them."""

from ..io.scenes import find_scenes
from .batch import TABLE, reconstruct_scenes
from .ranks import join_ranks
from .recipe import Recipe

__all__ = ["TABLE", "Recipe", "find_scenes", "join_ranks", "reconstruct_scenes"]
