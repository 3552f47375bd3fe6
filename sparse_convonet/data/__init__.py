"""Generated rooms, simulated scanners, data sets on disk, and training batches made from them."""

from .cube_scenes import CubeScene, Recipe
from .cube_stream import CubeStream
from .datasets import GeneratedScenes, StoredScenes, write_dataset
from .demo import demo_scan
from .rooms import Room, generate_room
from .scanners import handheld, meshed
from .scans import Scan
from .sensors import depth_camera, line_scanner, phone, spinning_lidar, tripod
from .stream import DataConfig, Stream

__all__ = [
    "CubeScene",
    "CubeStream",
    "DataConfig",
    "GeneratedScenes",
    "Recipe",
    "Room",
    "Scan",
    "StoredScenes",
    "Stream",
    "demo_scan",
    "depth_camera",
    "generate_room",
    "handheld",
    "line_scanner",
    "meshed",
    "phone",
    "spinning_lidar",
    "tripod",
    "write_dataset",
]
