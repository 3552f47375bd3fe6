"""Packing charts into one picture: each is dropped onto the skyline of those before it (Lévy et al. 2002)."""

import numpy as np

from ...compiling import kernel
from .charts import Charts

TURNS = 24  # that are tried, for a chart's smallest box
FILLED = 0.85  # the usual share of a picture that lies between the charts' lower and upper outlines


def pack(charts: Charts, border: float) -> tuple[np.ndarray, tuple[int, int]]:
    """The (F, 3, 2) corners, and the picture's width and height. Each chart has a `border` to itself."""
    labels = np.unique(charts.labels, return_inverse=True)[1]
    order = np.argsort(labels)
    firsts = np.searchsorted(labels[order], np.arange(labels.max() + 1))

    def extents(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each chart's least and greatest of (F, 3) values."""
        flat = values[order].ravel()
        return np.minimum.reduceat(flat, 3 * firsts), np.maximum.reduceat(flat, 3 * firsts)

    points, turns = charts.corners @ [1, 1j], np.exp(1j * np.pi * np.arange(TURNS) / TURNS)
    widths = np.array([np.ptp(extents((points * turn).real), axis=0) for turn in turns]) + 2 * border  # (TURNS, C)
    heights = np.roll(widths, TURNS // 2, axis=0)
    points *= turns[np.where(widths <= heights, widths * heights, np.inf).argmin(axis=0)][labels, None]
    corners = np.stack([part - extents(part)[0][labels, None] + border for part in (points.real, points.imag)], axis=2)

    lows, highs = np.ceil(corners.min(axis=1) - border), np.floor(corners.max(axis=1) + border) + 1
    sides = np.array([extents(corners[..., axis])[1] + border + 1 for axis in range(2)], int)  # (2, C)
    starts = np.append(0, sides[0].cumsum())
    bottoms, tops = _outlines(lows.astype(int), highs.astype(int), starts[labels], starts[-1])
    width = max(int(np.sqrt((tops - bottoms).clip(0).sum() / FILLED)), sides[0].max())
    skyline = np.zeros(width, int)
    offsets = _drop(np.argsort(-sides.prod(axis=0)), starts, bottoms, tops, skyline)
    return corners + offsets[labels, None], (int(width), int(skyline.max()))


@kernel()
def _outlines(lows: np.ndarray, highs: np.ndarray, starts: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The bottom and top of each of the charts' columns, from the faces' (F, 2) boxes and their charts' (F,) first."""
    bottoms, tops = np.full(count, 1 << 30), np.full(count, -(1 << 30))
    for face in range(len(lows)):
        for column in range(starts[face] + lows[face, 0], starts[face] + highs[face, 0]):
            bottoms[column], tops[column] = min(bottoms[column], lows[face, 1]), max(tops[column], highs[face, 1])
    return bottoms, tops


@kernel()
def _drop(
    order: np.ndarray, starts: np.ndarray, bottoms: np.ndarray, tops: np.ndarray, skyline: np.ndarray
) -> np.ndarray:
    """The (C, 2) offset at which each chart comes to rest lowest. It raises the skyline."""
    offsets = np.empty((len(order), 2), np.int64)
    for chart in order:
        start, width, left, lowest = starts[chart], starts[chart + 1] - starts[chart], 0, 1 << 30
        for x in range(len(skyline) - width + 1):
            y = 0
            for column in range(width):
                y = max(y, skyline[x + column] - bottoms[start + column])
                if y >= lowest:
                    break
            if y < lowest:
                left, lowest = x, y
        offsets[chart, 0], offsets[chart, 1] = left, lowest
        for column in range(width):
            skyline[left + column] = max(skyline[left + column], lowest + tops[start + column])
    return offsets
