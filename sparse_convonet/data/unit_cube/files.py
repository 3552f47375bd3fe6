"""The published data sets' files: the synthetic rooms, and ShapeNet as Occupancy Networks prepared it.

ROOT/CLASS/{train,val,test}.lst names the scenes. A room holds pointcloud/pointcloud_NN.npz and
points_iou/points_iou_NN.npz; an object holds pointcloud.npz, points.npz and model.binvox.
"""

import logging
import zlib
from glob import escape
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.random import Generator
from trimesh.exchange.binvox import binvox_bytes
from trimesh.voxel.runlength import dense_to_rle

from ...atomic import atomic_path
from ...errors import InputError
from ...io import Cloud, read_voxels
from .scenes import CubeScene

ROOM_FOLDERS, OBJECT_FILES, VOXEL_FILE = ("pointcloud", "points_iou"), ("pointcloud.npz", "points.npz"), "model.binvox"


def list_scenes(root: Path, split: str) -> list[Path]:
    """Of every class under the root, or of the root itself if it is a class.

    A scene that is not there is left out, as in the reference, whose script ends each test list one past its last room.
    """
    lists = sorted(root.glob(f"{escape(split)}.lst")) or sorted(root.glob(f"*/{escape(split)}.lst"))
    lines = ((path, line.strip()) for path in lists for line in path.read_text("utf-8-sig", "replace").splitlines())
    scenes = [path.parent / name for path, name in lines if name]
    if not scenes:
        raise InputError(f"{root} is not a data set with scenes in CLASS/{split}.lst: see `make-rooms`, or data.scans")
    present = [scene for scene in scenes if scene.is_dir()]
    if missing := sorted(set(scenes) - set(present)):
        message = f"{len(missing):,} of the {len(scenes):,} scenes in {split}.lst are not there, such as {missing[0]}"
        if not present:
            raise InputError(message)
        logging.getLogger(__name__).warning(message)
    return present


def is_room(folder: Path) -> bool:
    return (folder / ROOM_FOLDERS[0]).is_dir()


def read_scene(folder: Path, rng: Generator, voxels: bool = False) -> CubeScene:
    """A room's files are each a full sample of it, so one of each kind is picked."""
    paths = [_pick(folder / f, rng) for f in ROOM_FOLDERS] if is_room(folder) else [folder / f for f in OBJECT_FILES]
    (points, normals), (queries, bits) = _read(paths[0], "normals"), _read(paths[1], "occupancies")
    if normals.shape != points.shape:
        raise InputError(f"{paths[0]} has not one normal for each point")
    if bits.dtype == np.uint8 and bits.shape == (-(-len(queries) // 8),):
        bits = np.unpackbits(bits, count=len(queries))
    if bits.shape != (len(queries),):
        raise InputError(f"{paths[1]} has not one occupancy for each point")
    grid = read_voxels(folder / VOXEL_FILE).filled if voxels else None
    return CubeScene(Cloud(points, normals.astype(np.float32)), queries, bits > 0.5, grid)


def write_scene(folder: Path, scene: CubeScene, files: int = 1) -> None:
    """A scene with voxels is an object. A room's samples are shared among `files` files of each kind."""
    for number in range(files):
        share = slice(number, None, files)
        room = [folder / kind / f"{kind}_{number:02d}.npz" for kind in ROOM_FOLDERS]
        cloud_path, query_path = room if scene.voxels is None else [folder / name for name in OBJECT_FILES]
        cloud, bits = scene.surface[share], np.packbits(scene.occupied[share])
        with atomic_path(cloud_path) as temporary:
            np.savez(temporary, points=cloud.points.astype("f2"), normals=np.asarray(cloud.normals, "f2"))
        with atomic_path(query_path) as temporary:
            np.savez(temporary, points=scene.queries[share].astype("f2"), occupancies=bits, z_scale=0)
    if scene.voxels is not None:
        runs = dense_to_rle(scene.voxels.swapaxes(1, 2).ravel().astype(np.uint8), np.uint8).astype(np.uint8)
        with atomic_path(folder / VOXEL_FILE) as temporary:
            temporary.write_bytes(binvox_bytes(runs, scene.voxels.shape, (-0.5, -0.5, -0.5)))


def _pick(folder: Path, rng: Generator) -> Path:
    if not (paths := sorted(folder.glob(f"{folder.name}_*.npz"))):
        raise InputError(f"{folder} holds no {folder.name}_NN.npz")
    return paths[rng.integers(len(paths))]


def _read(path: Path, companion: str) -> tuple[np.ndarray, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            points, other = arrays["points"].astype(np.float32), arrays[companion]
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error, FileNotFoundError):
        raise InputError(f"{path} is missing, or is not an npz file with 'points' and '{companion}'") from None
    if points.shape[1:] != (3,) or not len(points) or not np.isfinite(points).all():
        raise InputError(f"{path}: its points must be finite and of shape (N, 3)")
    return points, other
