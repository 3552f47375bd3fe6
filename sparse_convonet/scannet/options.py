"""What decides a scene's result."""

from pathlib import Path

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ..settings import Settings
from ..sparse import EngineName


class SceneOptions(Settings):
    checkpoint: Path | None = None
    engine: EngineName = "native"
    device: str | None = None
    voxel_size: PositiveFloat | None = None
    max_memory: PositiveInt | None = None
    watertight: bool = False
    fill: bool = False
    align: bool = False  # apply ScanNet's axisAlignment
    points: PositiveInt | None = None  # draw this many
    noise: NonNegativeFloat = 0  # the deviation of what is added to each coordinate
    normals: bool = True  # tell the model the scan's normals, or its directions to the sensor
    seed: NonNegativeInt = 0
    threshold: PositiveFloat | None = None  # of the F-score
