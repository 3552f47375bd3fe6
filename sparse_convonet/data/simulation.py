"""A generated scene as the subject of training examples."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .draws import log_uniform
from .labels import Ball, Truth, label
from .scenes.rooms import Room
from .sensors.scan import Scan, unit


@dataclass(frozen=True)
class Simulation:
    room: Room
    axes: np.ndarray

    @property
    def finest(self) -> float:
        return 0.008 * self.room.scale

    def directions(self, rng: Generator, scan: Scan) -> np.ndarray:
        """Nothing, the scan's rays, or normals. Those come most often with a mesh's samples, which have most views."""
        kind = rng.random()
        if kind < (0.4 if len(scan.rig.eyes) > 100 else 0.18):
            noise = rng.choice([0, rng.uniform(0, 0.4)])
            rough = scan.normals + noise * rng.standard_normal(scan.normals.shape, np.float32)
            rough[rng.random(len(scan)) < rng.choice([0, 0, 0.05])] *= -1
            rough[rng.random(len(scan)) < rng.choice([0, 0, 0, 0.3])] = 0
            return unit(rough)
        return scan.directions if kind < (0.6 if len(scan.rig.eyes) == 1 else 0.33) else np.zeros_like(scan.normals)

    def surroundings(self, rng: Generator, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        """Now and then with mirror images beside and above the room, as in a building."""
        room, parts = self.room, [np.stack([scan.points, scan.normals])]
        if rng.random() < 0.2 and room.contains(room.viewpoints[0]) and room.size[2] < 5:
            for axis in rng.permutation(3)[: rng.integers(2, 4)]:
                gap, end = log_uniform(rng, 0.1, 2.5), rng.integers(2)
                image = parts[0][:, room.contains(scan.points, gap / 3)]
                flipped = rng.integers(2) if axis == 2 else axis  # a storey stays upright
                image[..., flipped] = np.array([[room.size[flipped]], [0]]) - image[..., flipped]
                near = np.abs(image[0, :, axis] - (1 - end) * room.size[axis]) < 3.5
                image[0, :, axis] += (2 * end - 1) * (room.size[axis] + gap)
                parts.append(image[:, near])
        points, normals = np.concatenate(parts, axis=1)
        return points, normals

    def label(self, rng: Generator, scan: Scan, ball: Ball, voxel: float, count: int, first: bool) -> Truth:
        return label(rng, self.room, scan, ball, voxel, count, first)
