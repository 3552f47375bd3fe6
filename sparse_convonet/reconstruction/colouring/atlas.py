"""A mesh laid flat in one picture. Its faces overlap by no more than slivers that are thinner than a texel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...budget import reserve
from .charts import Charts
from .packing import pack
from .texels import BORDER, overlapping

COSINES = 0.3, 0.6, 0.9, np.inf  # of each round's charts. The last are single faces, which cannot fail
SHRUNK = 0.3  # the least share of its texels that a face may keep
LONGEST = 2048  # texels: the chart of a longer face is shrunk, so that a tunnel's picture still fits a GPU
JITTER = 0.01  # texels: it gives every face an area
FACE_BYTES = 2000


@dataclass(frozen=True)
class Atlas:
    labels: np.ndarray  # (F,) each face's chart
    corners: np.ndarray  # (F, 3, 2) in texels, across and up
    size: tuple[int, int]  # width and height

    @classmethod
    def unwrap(cls, vertices: np.ndarray, faces: np.ndarray, texel: float) -> Self:
        """Faces that shrink, turn over or cover others are cut out, and go into flatter charts in the next round."""
        reserve(FACE_BYTES * len(faces), "unwrapping the mesh")
        points = (vertices - vertices[0]) / texel + np.random.default_rng(0).normal(0, JITTER, vertices.shape)
        labels, corners, left = np.zeros(len(faces), int), np.empty((len(faces), 3, 2)), np.arange(len(faces))
        for cosine in COSINES:
            charts = Charts.cut(points, faces[left], cosine)
            labels[left], corners[left] = labels.max() + 1 + charts.labels, charts.corners
            failed = charts.shrinkage(points[faces[left]]) < SHRUNK
            if not failed.all():
                failed[~failed] = overlapping(*pack(charts[~failed], 0))
            if not len(left := left[failed]):
                break
        spans = np.full(labels.max() + 1, float(LONGEST))
        np.maximum.at(spans, labels, np.ptp(corners, axis=1).max(axis=1))
        return cls(labels, *pack(Charts(labels, corners * LONGEST / spans[labels, None, None]), BORDER))

    def split(self, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The (V',) vertices, once for each of their charts, their (V', 2) coordinates from 0 to 1, and new faces."""
        keys = self.labels[:, None] * (faces.max() + 1) + faces
        _, firsts, renumbered = np.unique(keys, return_index=True, return_inverse=True)
        return faces.ravel()[firsts], (self.corners.reshape(-1, 2)[firsts] + 0.5) / self.size, renumbered
