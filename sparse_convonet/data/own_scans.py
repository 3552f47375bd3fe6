"""A user's own scans, each with a surface to learn from.

That is its true mesh if it has one. Otherwise the model is shown a part of the scan and must pass through the rest:
those points are noisy, but their noise is their own, so it averages out (as in Noise2Noise, Lehtinen et al. 2018).
The shipped model's mesh then tells only what points cannot: the normal orientation, and where the surface ends.
"""

import re
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial import KDTree
from torch import Tensor

from ..errors import InputError
from ..io import Cloud, read_mesh
from ..io.read import cloud_of, is_recording, read_contents
from ..io.scene_folders import SceneFiles
from ..mapping import Projector
from ..meshing import Surface
from ..models import PreparedScan, SparseConvONet, load_model, prepare
from .mesh_labels import Reference, outvoting
from .own_files import find_scans
from .sensors.scan import Rig, Scan, lengths

HELD_OUT, RUN = 3, 4  # one point in so many, or one run of so many frames
VALIDATED = 8  # one scan in so many is kept for validation, if there are two or more
KEPT = 16  # regions of scans, with their meshes
FEWEST, MATCHED = 2000, 0.5  # points, and the share of them that must lie on a true mesh
ON_MESH = 3  # typical voxels


class OwnScans:
    def __init__(self, folder: Path, validation: bool, most: int) -> None:
        """A scan with more than the `most` points is taken region by region."""
        scenes = find_scans(folder)
        held = list(dict.fromkeys(map(_place, scenes)))[1::VALIDATED]
        others = [scene for scene in scenes if (_place(scene) in held) == validation]
        self.scenes, self.most = others or scenes, most
        self._read, self._region = lru_cache(2)(_read), lru_cache(KEPT)(self._make)
        self._sizes: dict[SceneFiles, int] = {}

    def draw(self, rng: Generator) -> tuple[Reference, Scan, float]:
        """A scan in units of its typical voxel, which is therefore 1."""
        scene = self.scenes[rng.integers(len(self.scenes))]
        if scene not in self._sizes:
            self._sizes[scene] = len(self._read(scene)[0])
        reference, scan = self._region(scene, int(rng.integers(1 + 2 * ((self._sizes[scene] - 1) // self.most))))
        order = rng.permutation(len(scan))
        if reference.targets is None and not scene.truth:
            held, order = np.split(order, [len(order) // HELD_OUT])
            reference = replace(reference, targets=scan[held])
        return reference, replace(scan[order], coverage=KDTree(scan.surface[order], balanced_tree=False)), 1.0

    def _make(self, scene: SceneFiles, region: int) -> tuple[Reference, Scan]:
        cloud, held = self._read(scene)
        if len(cloud) > self.most:
            reach = lengths(cloud.points - cloud.points[np.random.default_rng(region).integers(len(cloud))])
            cloud = cloud[np.argpartition(reach, self.most)[: self.most]]
        try:
            return _referenced(prepare(cloud, finer=_shipped().config.finer), held, scene.truth)
        except InputError as error:
            raise InputError(f"{scene.scan}: {error}") from None


def _place(scene: SceneFiles) -> str | Path:
    """ScanNet's scene0000_00 and scene0000_01 show the same room."""
    return rescan[1] if (rescan := re.fullmatch(r"(scene\d{4})_\d\d", scene.name)) else scene.scan


def _read(scene: SceneFiles) -> tuple[Cloud, Cloud | None]:
    """The scan and, of a recording that has enough frames and no truth, the fusion of those that are held out."""
    if is_recording(scene.scan) and not scene.truth:
        shown = read_contents(scene.scan, frames=lambda number: number // RUN % HELD_OUT != 1)
        if shown.tally and shown.tally.frames > RUN:
            return shown.vertices, read_contents(scene.scan, frames=lambda n: n // RUN % HELD_OUT == 1).vertices
    cloud = cloud_of(read_contents(scene.scan))
    return replace(cloud, up=scene.up or cloud.up), None


def _referenced(ready: PreparedScan, held: Cloud | None, truth: Path | None) -> tuple[Reference, Scan]:
    if len(ready.points) < FEWEST:
        raise InputError(f"training needs {FEWEST:,} points in a scan")

    def placed(points: np.ndarray) -> Tensor:
        return ready.grid.to_voxels(torch.from_numpy(np.asarray(points)))

    if truth:
        mesh = read_mesh(truth)
        mesh.merge_vertices()
        vertices, faces = placed(mesh.vertices), torch.from_numpy(np.asarray(mesh.faces))
    else:
        meshed = _shipped().encode_prepared(ready).open_surface
        vertices, faces = meshed.vertices, meshed.faces
    if not len(faces):
        raise InputError(f"{truth} has no faces" if truth else "found no surface")
    surface = Surface(vertices / ready.typical, faces, torch.zeros(len(vertices)))
    reference = Reference(Projector.of(surface), exact=bool(truth))

    def on_mesh(xyz: Tensor, directions: np.ndarray | int = 0) -> Scan:
        feet, normals, _ = reference.project(points := xyz.numpy() / ready.typical)
        return Scan(feet, points - feet, normals, np.arange(len(feet)), Rig(feet + directions))

    scan = on_mesh(ready.points, ready.directions.numpy())
    if truth and np.mean(lengths(scan.errors) < ON_MESH) < MATCHED:
        raise InputError(f"most of it is far from {truth}: the two must have the same coordinates")
    return replace(reference, targets=on_mesh(placed(held.points)) if held else None), _on_seen_side(scan)


def _on_seen_side(scan: Scan) -> Scan:
    """An outlier behind a wall is nearest to the wall's back, which nobody saw. It joins its neighbours' side."""
    rivals = outvoting(scan, scan.points, scan.normals)
    rows = np.where(rivals < 0, np.arange(len(scan)), rivals)
    return replace(scan[rows], errors=scan.points - scan.surface[rows])


@cache
def _shipped() -> SparseConvONet:
    model = load_model(device="cpu")
    assert isinstance(model, SparseConvONet)
    return model
