"""What reconstructing a scan takes, and how to keep that within the memory there is.

The constants are measurements of the shipped model on a CPU: see benchmarks/speed.py.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..budget import BASE, check_fits
from ..geometry import cell_corners, cell_keys
from ..machine import free_memory, physical_cores
from ..preprocess.cleaning import CleanScan
from ..preprocess.order import by_parts

BLOCK = 4  # voxels. Surface is counted in the blocks of this side that hold points
PASS_PER_POINT, PASS_PER_BLOCK = 300, 33_000  # bytes while the network runs
ORIENTING_PER_POINT, ORIENTING_PER_BLOCK = 130, 4000  # and while it orients normals
KEPT_PER_POINT, KEPT_PER_BLOCK = 48, 980  # bytes of the scan, and of the mesh while it is in pieces
PREPARING_PER_POINT, MESH_PER_BLOCK = 66, 1280  # bytes before the passes, and after them
SOLID = 2.4  # the size of a watertight mesh, relative to the open one
UNTILED, TILE, SMALLEST_TILE = 4e9, 1.5e9, 1e8  # bytes. For a larger scan, tiles side by side are faster anyway
START, SECONDS_PER_POINT, SECONDS_PER_BLOCK = 3, 1.2e-6, 170e-6  # on one core


@dataclass(frozen=True)
class Plan:
    tile_bytes: float | None  # None for no tiles
    workers: int  # tiles at a time
    peak_bytes: float


@dataclass(frozen=True)
class Workload:
    points: int
    blocks: np.ndarray  # (B, 3) centres, in voxels
    extra: float = 0  # bytes, for normals and colours

    @classmethod
    def of(cls, xyz: np.ndarray, origin: np.ndarray | float = 0, voxel_size: float = 1, extra: float = 0) -> Self:
        """For (N, 3) finite points."""
        keys = by_parts(lambda part: cell_keys((part - origin) / (BLOCK * voxel_size)), xyz)
        keys.sort()
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        return cls(len(xyz), BLOCK * (cell_corners(keys) + 0.5).astype(np.float32), extra)

    def plan(self, budget: float | None, threads: int, watertight: bool = False, gpu: float | None = None) -> Plan:
        """No tiles if the scan fits, else as many tiles at a time as threads and memory allow, the `gpu`'s too."""
        budget = free_memory() + BASE if budget is None else budget
        scan, blocks = BASE + self.extra + KEPT_PER_POINT * self.points, len(self.blocks)
        whole = PASS_PER_POINT * self.points + PASS_PER_BLOCK * blocks
        if whole <= min(budget - scan, UNTILED if gpu is None else gpu):
            return Plan(None, 1, scan + whole)
        blocks = int(blocks * (SOLID if watertight else 1))
        kept = scan + KEPT_PER_BLOCK * blocks
        around = max(BASE + self.extra + PREPARING_PER_POINT * self.points, scan + MESH_PER_BLOCK * blocks)
        check_fits(budget, max(around, kept + min(whole, SMALLEST_TILE)), "this scan and its mesh need")
        workers = int(np.clip((budget - kept) // (TILE / 4), 1, threads))
        tile = min((budget - kept) / workers, TILE if gpu is None else max(gpu, SMALLEST_TILE))
        return Plan(tile, workers, max(around, kept + workers * tile))

    def seconds(self, threads: int) -> float:
        """From file to file. Some of the work does not spread over threads."""
        return START + (SECONDS_PER_POINT * self.points + SECONDS_PER_BLOCK * len(self.blocks)) / threads**0.7


def preparing_bytes(points: int, extra: float) -> float:
    return BASE + extra + PREPARING_PER_POINT * points


def estimate(found: CleanScan, extra: float, budget: float | None) -> dict[str, float]:
    """What reconstructing a scan's cleaned points and `extra` bytes would take on this machine, to two digits."""
    cores = physical_cores()
    workload = Workload.of(found.xyz, found.middle, found.typical * found.voxel_size, extra)
    figures = {
        "voxel_size": found.voxel_size,
        "seconds": workload.seconds(cores),
        "memory_gb": workload.plan(budget, cores).peak_bytes / 1e9,
    }
    return {name: float(f"{value:.2g}") for name, value in figures.items()}
