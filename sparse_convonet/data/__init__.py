"""Generated rooms, simulated scanners, and training batches made from them."""

from .demo import demo_scan
from .rooms import Room, generate_room
from .scanners import Scan, depth_camera, handheld, tripod
from .stream import DataConfig, Stream

__all__ = ["DataConfig", "Room", "Scan", "Stream", "demo_scan", "depth_camera", "generate_room", "handheld", "tripod"]
