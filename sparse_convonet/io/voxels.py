"""A grid of filled and empty voxels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class VoxelGrid:
    filled: np.ndarray  # (X, Y, Z) bool
    translation: np.ndarray  # (3,) the grid's lowest corner
    scale: float  # the length of its longest side

    @property
    def voxel_size(self) -> float:
        return self.scale / max(self.filled.shape)

    def centres(self, mask: np.ndarray) -> np.ndarray:
        """(N, 3) centres of the voxels in an (X, Y, Z) mask."""
        return self.translation + (np.argwhere(mask) + 0.5) * self.voxel_size

    def boundary(self) -> tuple[np.ndarray, np.ndarray]:
        """(N, 3) centres of the squares between filled and empty voxels, and their (N, 3) normals into the air."""
        padded, points, normals = np.pad(self.filled, 1), [], []
        for normal in np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)]):
            beyond = np.roll(padded, -normal, (0, 1, 2))[1:-1, 1:-1, 1:-1]
            points.append(self.centres(self.filled & ~beyond) + normal * self.voxel_size / 2)
            normals.append(np.full(points[-1].shape, normal, np.float32))
        return np.concatenate(points), np.concatenate(normals)
