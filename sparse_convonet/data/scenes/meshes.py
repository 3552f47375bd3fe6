"""A folder of meshes as parts of scenes. Each becomes a grid of signed distances, so none needs to be watertight."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.random import Generator
from platformdirs import user_cache_path
from scipy import ndimage
from scipy.spatial import KDTree
from trimesh import Trimesh
from trimesh.sample import sample_surface

from ...errors import InputError
from ...io import MESH_SUFFIXES, Up, read_mesh, upright
from .solids import Shape, gridded, moved
from .tracing import STEPS

NODES, LONGEST = 300_000, 160  # the most in a grid, and along its side
SKIN, BORDER = 0.7, 3  # cells by which every face is thickened, and of air around the mesh
SAMPLES = 16  # of the faces, in a square cell
VERSION = 1  # of the cached grids


def mesh_paths(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in MESH_SUFFIXES and path.is_file())
    if not paths:
        raise InputError(f"{folder} is not a folder with meshes ({' '.join(MESH_SUFFIXES)})")
    return paths


def read_faces(path: Path) -> Trimesh:
    mesh = read_mesh(path)
    if not len(mesh.faces) or not mesh.area > 0:
        raise InputError(f"{path} has no faces, so it cannot be furniture")
    return mesh


class MeshLibrary:
    """Grids are made at their first use, and kept in the user's cache folder: a row ends with its grid's shape."""

    def __init__(self, folder: Path, up: Up) -> None:
        self.paths, self.up = mesh_paths(folder), up
        files = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in self.paths]
        name = hashlib.sha256(repr((VERSION, up, files)).encode()).hexdigest()[:16]
        store, shape = user_cache_path("sparse-convonet", ensure_exists=True) / f"{name}.grids", (len(files), NODES + 3)
        with store.open("ab") as file:
            file.truncate(2 * shape[0] * shape[1])
        self.grids = np.asarray(np.memmap(store, np.int16, "r+", shape=shape))

    def pick(self, rng: Generator, length: float) -> Shape:
        """A random mesh whose longest side is `length`, standing on z = 0."""
        row = int(rng.integers(len(self.paths)))
        if not self.grids[row, -3:].all():
            grid = distance_grid(read_faces(self.paths[row]), self.up)
            self.grids[row, : grid.size] = np.rint(STEPS * grid.clip(-100, 100)).ravel()
            self.grids[row, -3:] = grid.shape
        nodes = self.grids[row, -3:].astype(int)
        cell = length / (nodes.max() - 1 - 2 * BORDER)
        return moved(gridded(row, nodes, cell), (0, 0, cell * ((nodes[2] - 1) / 2 - BORDER)))


def distance_grid(mesh: Trimesh, up: Up) -> np.ndarray:
    """(X, Y, Z) signed distances in cells, with z up. Air is what can be reached from the sides or from above."""
    vertices = np.asarray(mesh.vertices) @ upright(up).T
    used = vertices[np.unique(mesh.faces)]
    low, sides = used.min(0), np.ptp(used, axis=0)
    cell = sides.max() / (LONGEST - 2 * BORDER - 2)
    while (nodes := np.ceil(sides / cell).astype(int) + 2 * BORDER + 1).prod() > NODES:
        cell *= 1.03
    placed = Trimesh((vertices - low) / cell + BORDER, mesh.faces, process=False)
    samples = sample_surface(placed, int(np.clip(SAMPLES * placed.area, 1000, 500_000)), seed=0)[0]

    empty = np.ones(nodes, bool)
    empty[tuple(np.rint(samples).astype(int).T)] = False
    distances = ndimage.distance_transform_edt(empty)
    near = distances < 2.1
    distances[near] = KDTree(samples, balanced_tree=False, compact_nodes=False).query(np.argwhere(near))[0]
    distances -= SKIN

    standing = ndimage.label((empty & (distances > 0))[..., BORDER + 1 :])[0]  # the floor closes an open bottom
    solid = np.pad(standing != standing[0, 0, -1], [(0, 0), (0, 0), (BORDER + 1, 0)])
    depths = ndimage.distance_transform_edt(solid) - 1
    return np.where(solid, np.minimum(-abs(distances), -depths), distances)
