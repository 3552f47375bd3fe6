"""The folders that ScanNet's SensReader exports: `depth`, `pose`, `intrinsic` and `color`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..frame import Frame, colour_file, depth_file
from ..poses import read_matrix

NAME, MARKS, UP = "ScanNet", ["pose/[0-9]*.txt"], "z"


def frames(folder: Path) -> Iterator[Frame]:
    paths = [*folder.glob(MARKS[0]), *folder.glob("depth/*.png")]
    if not (stated := folder / "intrinsic/intrinsic_depth.txt").is_file():
        stated = folder / "intrinsics_depth.txt"  # in the download scannet_frames_25k
    intrinsics, to_colour = read_matrix(stated, 3), _to_colour(folder)
    for number in sorted(filter(str.isdigit, {path.stem for path in paths}), key=int):
        yield Frame(
            read_matrix(folder / f"pose/{number}.txt"),
            intrinsics,
            depth_file(folder / f"depth/{number}.png"),
            colour_file(folder / f"color/{number}.jpg", folder / f"color/{number}.png"),
            to_colour=to_colour,
        )


def _to_colour(folder: Path) -> np.ndarray | None:
    """None if the pictures were resized, which the exporter does without a change to their intrinsics."""
    intrinsic, extrinsic = (
        read_matrix(folder / f"intrinsic/{name}.txt") for name in ("intrinsic_color", "extrinsic_depth")
    )
    if intrinsic is None or extrinsic is None or not (colour := colour_file(*folder.glob("color/[0-9]*"))):
        return None
    with colour() as image:
        return intrinsic[:3] @ extrinsic if abs(intrinsic[0, 2] / image.width - 0.5) < 0.1 else None
