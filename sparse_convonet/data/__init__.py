"""Generated rooms, simulated scanners, data sets on disk, and training batches made from them."""

from .demo import demo_scan
from .scenes.rooms import Room, generate_room
from .sensors.fused import handheld, meshed
from .sensors.range_sensors import depth_camera, line_scanner, phone, spinning_lidar, tripod
from .sensors.scan import Scan
from .stream import DataConfig, Stream
from .unit_cube.datasets import GeneratedScenes, StoredScenes, write_dataset
from .unit_cube.scenes import CubeScene, Recipe
from .unit_cube.stream import CubeStream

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
