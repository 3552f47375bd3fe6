"""Cutting a mesh into boxes, for work whose time or memory would grow too fast on the whole."""

from collections.abc import Iterator

import numpy as np

from ..compiling import kernel

SAMPLE = 100_000


def boxes(points: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """(2, 3) boxes that fill space, and each hold from one to about `most` of (N, 3) points."""

    def split(box: np.ndarray, sample: np.ndarray, count: int) -> Iterator[np.ndarray]:
        axis, lower, upper = sample.std(axis=0).argmax(), box.copy(), box.copy()
        cut = np.quantile(sample[:, axis], count // 2 / count)
        lower[1, axis] = upper[0, axis] = np.nextafter(cut, np.inf)  # the points may lie in a few planes
        if count > 1 and not (below := sample[:, axis] <= cut).all():
            yield from split(lower, sample[below], count // 2)
            yield from split(upper, sample[~below], count - count // 2)
        else:
            yield box

    everywhere = 1e100 * np.array([[-1] * 3, [1] * 3])
    return split(everywhere, points[:: len(points) // SAMPLE + 1], len(points) // most + 1)


@kernel()
def inside(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The (N,) mask of (N, 3) points in a box. It leaves out those that are not finite."""
    mask = np.ones(len(points), np.bool_)
    for row in range(len(points)):
        for axis in range(3):
            mask[row] &= (box[0, axis] <= points[row, axis]) & (points[row, axis] < box[1, axis])
    return mask
