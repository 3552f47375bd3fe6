"""3DMatch and 7-Scenes: one sequence of `frame-000000.depth.png` and `.pose.txt`, or a scene of `seq-01` and so on."""

from collections.abc import Iterator
from pathlib import Path

from ..frame import Frame, colour_file, depth_file, pinhole
from ..poses import natural, read_matrix

NAME, MARKS, UP = "3DMatch or 7-Scenes", ["frame-*.depth.png", "seq-*/frame-*.depth.png"], None
SEVEN_SCENES = pinhole(585, 585, 320, 240)  # stated on its web page, and in none of its files


def frames(folder: Path) -> Iterator[Frame]:
    homes = folder, folder.resolve().parent
    stated = (read_matrix(home / "camera-intrinsics.txt", 3) for home in homes)
    default = SEVEN_SCENES if any((home / "TrainSplit.txt").is_file() for home in homes) else None
    intrinsics = next((matrix for matrix in stated if matrix is not None), default)
    paths = [*folder.glob("frame-*.*.*")] or folder.glob("seq-*/frame-*.*.*")
    for stem in sorted({path.with_name(path.name.partition(".")[0]) for path in paths}, key=natural):
        yield Frame(
            read_matrix(stem.with_suffix(".pose.txt")),
            intrinsics,
            depth_file(stem.with_suffix(".depth.png")),
            colour_file(stem.with_suffix(".color.png"), stem.with_suffix(".color.jpg")),
        )
