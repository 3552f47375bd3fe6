"""nerfstudio's `transforms.json`, with a `depth_file_path` for each frame."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ....errors import InputError
from ..frame import FROM_OPENGL, Frame, colour_file, depth_file, pinhole

NAME, MARKS, UP = "nerfstudio", ["transforms.json"], None
MODELS = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL")
FILES = ("depth_file_path", "mask_path", "file_path")
DISTORTION = ("k1", "k2", "k3", "k4", "p1", "p2")


def frames(folder: Path) -> Iterator[Frame]:
    common = json.loads((folder / MARKS[0]).read_bytes())
    if (model := common.get("camera_model", "OPENCV")) not in MODELS:
        raise InputError(f"its camera_model is {model}, and only perspective cameras are read: undistort it first")
    for own in common["frames"]:
        camera = common | own
        camera |= zip(DISTORTION, camera.get("distortion_params") or (), strict=False)
        depths, mask, picture = (folder / camera[key].replace("\\", "/") if camera.get(key) else None for key in FILES)
        depth, colour, intrinsics = depth_file(depths, mask), colour_file(picture), None
        if camera.keys() >= {"fl_x", "fl_y", "cx", "cy", "w", "h"}:  # its first pixel's centre is at 0.5, 0.5
            intrinsics = pinhole(camera["fl_x"], camera["fl_y"], camera["cx"] - 0.5, camera["cy"] - 0.5)
            if any(map(camera.get, DISTORTION)):
                depth = depth and partial(_undistorted, depth, camera)
                colour = colour and partial(_undistorted_picture, colour, camera)
        pose = camera.get("transform_matrix")
        yield Frame(
            None if pose is None else np.array([*pose[:3], [0, 0, 0, 1]], float) @ FROM_OPENGL,
            intrinsics,
            depth,
            colour,
            size=None if intrinsics is None else (camera["w"], camera["h"]),
        )


def _undistorted(read: Callable[[], Any], camera: dict[str, Any]) -> np.ndarray:
    """An image as a pinhole would see it, by Brown and Conrady's model. Depths are not blended across edges."""
    image = np.asarray(read())
    (height, width), (k1, k2, k3, k4, p1, p2) = image.shape[:2], (camera.get(key, 0) for key in DISTORTION)
    fx, cx = (camera[key] * width / camera["w"] for key in ("fl_x", "cx"))
    fy, cy = (camera[key] * height / camera["h"] for key in ("fl_y", "cy"))
    x, y = (np.arange(width) + 0.5 - cx) / fx, (np.arange(height)[:, None] + 0.5 - cy) / fy
    r2 = x * x + y * y
    radial = np.polyval([k4, k3, k2, k1, 1], r2)
    u = fx * (x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)) + cx
    v = fy * (y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)) + cy
    result = image[v.astype(int).clip(0, height - 1), u.astype(int).clip(0, width - 1)]
    result[(u < 0) | (u >= width) | (v < 0) | (v >= height)] = 0
    return result


def _undistorted_picture(read: Callable[[], Image.Image], camera: dict[str, Any]) -> Image.Image:
    with read() as image:
        image.thumbnail((640, 640))
        return Image.fromarray(_undistorted(partial(image.convert, "RGB"), camera))
