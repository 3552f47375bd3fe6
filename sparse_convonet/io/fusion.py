"""Depth images with poses as one cloud, in memory that does not grow with their number. Lengths are in metres."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .cloud import Cloud

STEP, TURN = 0.04, np.radians(4)  # how far the camera must move or turn for a frame to add something
POOL = 3_000_000  # pixels that are drawn from all the frames together
EDGE = 0.05  # a pixel whose depth differs from a neighbour's by this share may hang between two surfaces
CELL, PER_CELL = 0.1, 24  # the most points that are kept in a cube of this size


@dataclass(frozen=True)
class View:
    pose: np.ndarray  # (4, 4) camera to world. The camera looks along z, with x to the right and y down
    intrinsics: np.ndarray  # (3, 3)
    depths: np.ndarray  # (H, W) along z, zero where unknown
    picture: np.ndarray | None = None  # (H', W', 3) uint8
    to_picture: np.ndarray | None = None  # (3, 4) projection from the camera's coordinates


def keyframes(poses: Iterable[tuple[int, np.ndarray]]) -> Iterator[int]:
    """The labels of the (4, 4) poses that are rigid, which lost ones are not, and differ from the last one chosen."""
    last = None
    for label, pose in poses:
        if not np.isfinite(pose).all() or not abs(np.linalg.det(pose[:3, :3]) - 1) < 0.1:
            continue
        if last is None or np.linalg.norm((pose - last)[:3, 3]) > STEP or abs(pose - last)[:3, :3].max() > TURN:
            last = pose
            yield label


def fuse(views: Iterable[View], count: int) -> Cloud:
    """Points from `count` views, with directions to the camera. Where there are plenty, the nearer views win."""
    rng, clouds = np.random.default_rng(0), []
    for number, view in enumerate(views, start=1):
        logging.getLogger(__name__).info(f"frame {number:,} of {count:,}")
        clouds.append(_unproject(rng, view, POOL // count + 1))
    pool = Cloud.merge(clouds)
    del clouds
    ranges = np.linalg.norm(pool.normals, axis=1)  # type: ignore[arg-type]
    rows = _thin(rng, pool.points, ranges**2 * rng.random(len(pool), np.float32))
    kept = pool[rows]
    return Cloud(kept.points, kept.normals / ranges[rows, None], kept.colours)


def _unproject(rng: Generator, view: View, most: int) -> Cloud:
    """Some of a view's pixels. In place of normals, they have the whole way to the camera."""
    inner = view.depths[1:-1, 1:-1]
    v, u = np.add(np.unravel_index(rng.choice(inner.size, min(most, inner.size), replace=False), inner.shape), 1)
    depths, around = view.depths[v, u], view.depths[[v - 1, v + 1, v, v], [u, u, u - 1, u + 1]]
    sound = (depths > 0) & ((abs(around - depths) < EDGE * depths) | (around == 0)).all(axis=0)
    local = (np.stack([u * depths, v * depths, depths], axis=1) @ np.linalg.inv(view.intrinsics).T)[sound]
    offsets = local @ view.pose[:3, :3].T
    return Cloud(view.pose[:3, 3] + offsets, -offsets.astype(np.float32), _colours(view, local))


def _colours(view: View, local: np.ndarray) -> np.ndarray | None:
    if view.picture is None or view.to_picture is None:
        return None
    projected = local @ view.to_picture[:, :3].T + view.to_picture[:, 3]
    pixels = np.nan_to_num(projected[:, 1::-1] / projected[:, 2:]).round()
    return view.picture[*pixels.clip(0, np.array(view.picture.shape[:2]) - 1).astype(int).T]


def _thin(rng: Generator, points: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The rows of each cell's cheapest points. Borders are blurred, or a cell beside a wall would fill with noise."""
    cells = np.zeros(len(points), np.int64)
    for axis in points.T:
        cells = cells << 21 ^ np.floor(axis / CELL + rng.random(len(axis))).astype(np.int64) & (1 << 21) - 1
    order = np.lexsort([costs, cells])
    cells = cells[order]
    return np.sort(order[np.arange(len(cells)) - np.searchsorted(cells, cells) < PER_CELL])
