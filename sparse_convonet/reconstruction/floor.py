"""A field's surface stood upright, and where its floor is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d

from ..io import bulk
from ..models import Field

LEVEL = 0.9  # the least upward part of a floor's normal
LAYER = 3  # typical voxels, over which a floor's heights spread
SHARE = 0.2  # of the fullest layer's level area, that a lower one needs to be the floor: a bed may hide most of it
RAISED = 0.3  # of the surface's height. The paper's models put a slab under a floor, which is thinner


@dataclass(frozen=True)
class Placed:
    """The open surface in a turned frame, with one unit on all axes."""

    field: Field
    turn: np.ndarray  # (3, 3) whose rows are the frame's axes
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)

    @classmethod
    def of(cls, field: Field, turn: np.ndarray) -> Self:
        surface, grid = field.space.mesh.surface, field.grid.to(torch.device("cpu"))
        return cls(field, turn, (grid.to_world(surface.vertices) * grid.units).numpy() @ turn.T, surface.faces.numpy())

    @property
    def box(self) -> np.ndarray:
        """(2, 3) around all but far strays."""
        vertices = self.vertices[bulk(self.vertices)]
        return np.array([vertices.min(0), vertices.max(0)])

    def to_scan(self, places: np.ndarray) -> np.ndarray:
        return places @ self.turn / self.field.grid.units.cpu().numpy()

    def level_areas(self, up: np.ndarray) -> np.ndarray:
        """(F,) in square voxels, and zero for the faces that do not face a (3,) direction of the frame."""
        vectors = self.field.space.mesh.surface.area_vectors().numpy()
        areas = vectors @ (up @ self.turn @ self.field.grid.axes.cpu().numpy()).astype(np.float32)
        return np.where(areas > LEVEL * np.linalg.norm(vectors, axis=1), areas, 0)

    def floor(self, up: np.ndarray) -> float:
        """The height of the lowest large layer of level faces, or else of the surface's lowest part.

        A raised layer with an underside, such as the seat of a lone chair, is no floor.
        """
        heights, areas = (self.vertices @ up)[self.faces[:, 0]], self.level_areas(up)
        bottom, top = np.quantile(heights, [0.01, 0.99]).tolist()
        if not areas.any():
            return bottom
        height, area = _lowest_layer(heights[areas > 0], areas[areas > 0], self.field.typical_size)
        raised = height - bottom > RAISED * (top - bottom)
        return bottom if raised and self.level_areas(-up)[heights < height].sum() > area / 2 else height


def _lowest_layer(heights: np.ndarray, areas: np.ndarray, voxel_size: float) -> tuple[float, float]:
    """The height and area of the lowest large layer among (F,) level faces."""
    layers = ((heights - heights.min()) / voxel_size).astype(int)
    sums = uniform_filter1d(np.bincount(layers, areas), LAYER, mode="constant")
    peak = np.argmax((sums >= SHARE * sums.max()) & (sums >= np.append(sums[1:], 0)))
    near = abs(layers - peak) < LAYER
    return float(np.quantile(heights[near], 0.5, weights=areas[near], method="inverted_cdf")), areas[near].sum()
