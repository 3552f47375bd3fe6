"""Whole data sets of scenes: ScanNet, Matterport3D and the paper's copies of them."""

from ..io.scene_folders import find_scenes
from .batch import TABLE, reconstruct_scenes
from .options import SceneOptions
from .ranks import join_ranks

__all__ = ["TABLE", "SceneOptions", "find_scenes", "join_ranks", "reconstruct_scenes"]
