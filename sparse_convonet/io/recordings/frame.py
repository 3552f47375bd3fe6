"""What every layout yields: a frame whose images are decoded only when they are wanted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from PIL import Image

from ...errors import InputError
from ...fusion.view import View
from .poses import is_rigid

FROM_OPENGL = np.diag([1.0, -1, -1, 1])  # times a pose whose camera looks along -z with y up
MAX_SIDE = 8192
MISSING = 65535  # in a 16-bit depth image, as zero is
DEPTHS = (0.05, 200.0)  # what the median depth of a frame may be
PICTURE = (320, 240)  # a JPEG decodes several times faster when it is shrunk towards this


@dataclass(frozen=True, slots=True)
class Frame:
    pose: np.ndarray | None  # (4, 4) camera to world. The camera looks along z, with x to the right and y down
    intrinsics: np.ndarray | None  # (3, 3), with the centre of the first pixel at 0, 0
    depth: Callable[[], np.ndarray] | None  # (H, W) as stored
    colour: Callable[[], Image.Image] | None = None
    depth_scale: float = 1000  # steps in a metre
    size: Sequence[float] | None = None  # the width and height that the intrinsics are for, if not the depth image's
    to_colour: np.ndarray | None = None  # (3, 4) projection, unless the colour image is registered to the depth image

    def is_photo(self) -> bool:
        """Whether it has all that it takes to project its picture."""
        return bool(self.colour and self.depth and is_rigid(self.pose))

    def decode(self, coloured: bool = True, pixel: float | None = None) -> View | None:
        """None if no pixel has a depth. The picture is shrunk until a pixel covers up to `pixel` metres, if given."""
        if self.intrinsics is None:
            raise InputError("it does not state its depth camera's intrinsics: give --intrinsics FX,FY,CX,CY")
        if self.depth is None or (depths := _in_metres(self.depth(), self.depth_scale)) is None:
            return None
        size = depths.shape[::-1]
        intrinsics = _resizing(self.size or size, size) @ self.intrinsics
        _check_intrinsics(intrinsics, size)
        if not (coloured and self.colour):
            return View(depths, intrinsics, np.empty((0, 0, 3), np.uint8), np.eye(3, 4))
        with self.colour() as image:
            projection = intrinsics @ np.eye(3, 4) if self.to_colour is None else self.to_colour
            size = size if self.to_colour is None else image.size
            wanted = PICTURE if pixel is None else _resolving(pixel, depths, intrinsics)
            image.draft("RGB", wanted)
            picture = image.convert("RGB").reduce(1 if pixel is None else max(image.width // wanted[0], 1))
            return View(depths, intrinsics, np.array(picture), _resizing(size, picture.size) @ projection)


def calibrated(
    frames: Iterable[Frame], intrinsics: str | Sequence[float] | None, depth_scale: float | None
) -> Iterable[Frame]:
    """With what a user states in place of what the layout does."""
    stated: dict[str, Any] = {}
    if intrinsics is not None:
        try:
            matrix = pinhole(*map(float, intrinsics.split(",") if isinstance(intrinsics, str) else intrinsics))
        except (TypeError, ValueError):
            raise InputError("the intrinsics must be four numbers, FX,FY,CX,CY, in pixels") from None
        stated |= {"intrinsics": matrix, "size": None}
    if depth_scale is not None:
        if not 0 < depth_scale < np.inf:
            raise InputError("the depth scale must be positive: it is the stored value of one metre")
        stated["depth_scale"] = depth_scale
    return (replace(frame, **stated) for frame in frames)


def pinhole(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def depth_file(path: Path | None, mask: Path | None = None, least: int = 1) -> Callable[[], np.ndarray] | None:
    """Its reader, if it is there. Pixels count where the mask, if that is there, is at least `least`."""
    return partial(_read_depths, path, mask, least) if _present(path) else None


def colour_file(*paths: Path | None) -> Callable[[], Image.Image] | None:
    """The reader of the first that is there."""
    return next((partial(_open_image, path) for path in paths if _present(path)), None)


def _present(path: Path | None) -> TypeGuard[Path]:
    return path is not None and path.is_file() and path.stat().st_size > 0


def _open_image(path: Path) -> Image.Image:
    try:
        image = Image.open(path)
        if max(image.size) > MAX_SIDE:
            raise InputError(f"it has over {MAX_SIDE:,} pixels to a side")
        if image.format != "JPEG":
            image.load()
    except (InputError, OSError, SyntaxError) as error:
        raise InputError(f"{path.name} is not a readable image ({error})") from error
    return image


def _read_depths(path: Path, mask: Path | None, least: int) -> np.ndarray:
    stored = np.load(path).squeeze() if path.suffix == ".npy" else np.asarray(_open_image(path))
    if stored.ndim != 2 or stored.itemsize < 2:
        raise InputError(f"{path.name} is not a depth image: it needs one channel of 16 or 32 bits")
    if not _present(mask):
        return stored
    levels = _open_image(mask).convert("L").resize(stored.shape[::-1], Image.Resampling.NEAREST)
    return stored * (np.asarray(levels) >= least)


def _in_metres(stored: np.ndarray, scale: float) -> np.ndarray | None:
    known = (stored > 0) & (stored < np.inf) & (stored != MISSING)
    if not known.any():
        return None
    depths = np.where(known, stored, 0).astype(np.float32, order="C")
    depths /= scale
    if not DEPTHS[0] < (median := np.median(depths[known][::17])) < DEPTHS[1]:
        raise InputError(f"its depths are about {median:.2g} m: give --depth-scale, the stored value of one metre")
    return depths


def _resolving(pixel: float, depths: np.ndarray, intrinsics: np.ndarray) -> tuple[int, int]:
    """The size of a picture whose pixels are so large at the median depth."""
    zoom = np.median(depths[depths > 0]) / abs(intrinsics[0, 0]) / pixel
    return int(zoom * depths.shape[1]) + 2, int(zoom * depths.shape[0]) + 2


def _resizing(old: Sequence[float], new: Sequence[float]) -> np.ndarray:
    x, y = np.divide(new, old)
    return pinhole(x, y, (x - 1) / 2, (y - 1) / 2)


def _check_intrinsics(intrinsics: np.ndarray, size: Sequence[int]) -> None:
    focal, centre = intrinsics.diagonal()[:2] / size, intrinsics[:2, 2] / size
    if not ((abs(focal) > 0.05) & (abs(focal) < 100) & (abs(centre - 0.5) < 0.2)).all():
        values = ",".join(f"{value:g}" for value in intrinsics[[0, 1, 0, 1], [0, 1, 2, 2]])
        raise InputError(
            f"the intrinsics {values} do not fit depth images of {size[0]} by {size[1]}: give --intrinsics FX,FY,CX,CY"
        )
