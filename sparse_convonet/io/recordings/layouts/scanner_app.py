"""3D Scanner App's export of all data: ARKit's poses, and depth and confidence images smaller than the photos."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..frame import FROM_OPENGL, Frame, colour_file, depth_file

NAME, MARKS, UP = "3D Scanner App", ["frame_[0-9]*.json"], "y"
PHOTO = (1920, 1440)
HIGH = 2  # ARKit's confidence


def frames(folder: Path) -> Iterator[Frame]:
    paths = [*folder.glob(MARKS[0]), *folder.glob("depth_[0-9]*.png")]
    for number in sorted(filter(str.isdigit, {path.stem[6:] for path in paths}), key=int):
        notes = folder / f"frame_{number}.json"
        camera = json.loads(notes.read_bytes() or "{}") if notes.is_file() else {}
        intrinsics = np.reshape(camera["intrinsics"], (3, 3)) if "intrinsics" in camera else None
        size = PHOTO
        if intrinsics is not None and "projectionMatrix" in camera:  # its focal lengths are in halves of the photo
            size = tuple(2 * intrinsics.diagonal()[:2] / camera["projectionMatrix"][0:6:5])
        yield Frame(
            np.reshape(camera["cameraPoseARFrame"], (4, 4)) @ FROM_OPENGL if "cameraPoseARFrame" in camera else None,
            intrinsics,
            depth_file(folder / f"depth_{number}.png", folder / f"conf_{number}.png", HIGH),
            colour_file(notes.with_suffix(".jpg")),
            size=size,
        )
