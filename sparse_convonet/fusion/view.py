"""A depth frame in memory."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class View:
    depths: np.ndarray  # (H, W) float32 along z, zero where unknown
    intrinsics: np.ndarray  # (3, 3)
    picture: np.ndarray  # (H', W', 3) uint8, empty if there is none
    to_picture: np.ndarray  # (3, 4) projection from the depth camera's coordinates
