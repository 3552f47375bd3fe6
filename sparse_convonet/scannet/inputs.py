"""A scene as the cloud that the model is given, and as the truth that its mesh is scored against."""

import os
import zlib
from dataclasses import replace

import numpy as np
from trimesh import Trimesh

from ..errors import InputError
from ..evaluation import Protocol, surface_metrics
from ..io import Cloud, read_cloud, read_mesh
from ..io.read import cloud_of, read_contents
from ..io.sampling import sample_evenly
from ..io.scene_folders import SceneFiles
from .options import SceneOptions


def axis_alignment(scene: SceneFiles) -> np.ndarray | None:
    """The (4, 4) matrix in a ScanNet scene's notes. Those of the test scenes have none."""
    for line in scene.notes.read_text("utf-8-sig", "replace").splitlines() if scene.notes else ():
        key, _, values = line.partition("=")
        if key.strip() == "axisAlignment":
            try:
                matrix = np.array(values.split(), float).reshape(4, 4)
                if np.isfinite(matrix).all() and abs(np.linalg.det(matrix) - 1) < 0.01:
                    return matrix
            except ValueError:
                pass
            raise InputError(f"{scene.notes}: its axisAlignment is not the 16 numbers of a rigid motion")
    return None


def load_scan(scene: SceneFiles, options: SceneOptions, alignment: np.ndarray | None) -> Cloud:
    """The draws depend on the seed and the scene's name alone, and so not on the scenes around it."""
    rng = np.random.default_rng([options.seed, zlib.crc32(os.fsencode(scene.name))])
    cloud = cloud_of(read_contents(scene.scan)) if options.points is None else _draw(rng, scene, options.points)
    points = cloud.points + rng.normal(0, options.noise, cloud.points.shape) if options.noise else cloud.points
    cloud = replace(cloud, points=points, up=scene.up or cloud.up)
    cloud = cloud if options.normals else replace(cloud, normals=None, sensors=None)
    if alignment is None:
        return cloud
    turn, shift = alignment[:3, :3].T, alignment[:3, 3]
    normals = None if cloud.normals is None else cloud.normals @ turn
    sensors = None if cloud.sensors is None else cloud.sensors @ turn + shift
    return replace(cloud, points=points @ turn + shift, normals=normals, sensors=sensors)


def score(mesh: Trimesh, scene: SceneFiles, options: SceneOptions, alignment: np.ndarray | None) -> dict[str, float]:
    """In metres, or by the paper's protocol if the scene has been fitted to its unit cube."""
    if scene.truth is None:
        return {}
    truth: Trimesh | Cloud = read_mesh(scene.truth)
    if isinstance(truth, Trimesh) and len(truth.faces):
        protocol = Protocol.in_metres(truth.area)
        truth = truth if alignment is None else truth.apply_transform(alignment)
    else:
        truth = read_cloud(scene.truth)
        if alignment is not None:
            mesh = mesh.copy().apply_transform(np.linalg.inv(alignment))
        protocol = Protocol.paper(rooms=True) if abs(truth.points).max() < 0.55 else Protocol.in_metres(mesh.area)
    protocol = replace(protocol, threshold=options.threshold or protocol.threshold)
    return surface_metrics(mesh, truth, protocol) | {"threshold": protocol.threshold}


def _draw(rng: np.random.Generator, scene: SceneFiles, count: int) -> Cloud:
    """`count` points of a mesh's surface, or as many of a cloud's as it has."""
    contents = read_contents(scene.scan)
    if len(contents.faces):
        return sample_evenly(rng, contents.vertices, contents.faces, count)
    return contents.vertices[rng.permutation(len(contents.vertices))[:count]]
