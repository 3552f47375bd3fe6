"""Any scan file in; a cloud, or one line that says what is wrong, out."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Any

from ..budget import reserve
from ..errors import InputError
from .cloud import Cloud
from .columns import parse_names
from .contents import Contents
from .recordings.layouts import layout_of
from .sampling import sample_surface
from .voxels import VoxelGrid

if TYPE_CHECKING:
    from trimesh import Trimesh

FORMATS = {  # modules of `formats`, and the extensions that each one reads
    "ply": (".ply",),
    "pcd": (".pcd",),
    "las": (".las", ".laz"),
    "e57": (".e57",),
    "text": (".xyz", ".xyzn", ".xyzrgb", ".pts", ".csv", ".tsv", ".txt", ".asc"),
    "arrays": (".npy", ".npz"),
    "kitti": (".bin",),
    **{name: (f".{name}",) for name in ("ptx", "obj", "off", "stl", "glb", "sens", "binvox")},
}
TABLES = ("text", "arrays")  # those whose columns a user may name
MODULES = {suffix: module for module, suffixes in FORMATS.items() for suffix in suffixes}
SCAN_SUFFIXES = tuple(MODULES)
SAMPLES = 300_000
Names = str | Sequence[str] | None
Numbers = str | Sequence[float] | None
Choice = Callable[[int], bool] | None
_QUIET = threading.Lock()  # overlapping catch_warnings would leave the whole process silenced


def read_cloud(
    path: str | PathLike[str],
    *,
    samples: int = SAMPLES,
    columns: Names = None,
    intrinsics: Numbers = None,
    depth_scale: float | None = None,
) -> Cloud:
    """The finite points of a file, or the fused frames of a recording's folder.

    Args:
        samples: about how many points a coarse mesh is filled in to; 0 gives only its vertices.
        columns: the names of a table's columns, as in "id,x,y,z,r,g,b". Other formats name their own.
        intrinsics: fx, fy, cx and cy of a recording's depth images, in pixels.
        depth_scale: the value that they store for one metre.
    """
    contents = read_contents(Path(path), columns, intrinsics, depth_scale)
    if contents.tally:
        contents.tally.warn(path)
    return cloud_of(contents, samples)


def read_sweeps(paths: Iterable[str | PathLike[str]], poses: str | PathLike[str], *, columns: Names = None) -> Cloud:
    """LiDAR sweeps as one cloud. `poses` is a KITTI or TUM file with a line for each, in their natural order."""
    from .recordings.poses import natural
    from .recordings.sweeps import fuse_sweeps, sweep_poses

    def read(path: Path) -> Cloud | None:
        if path.is_file() and not path.stat().st_size:
            return None
        check_scan_path(path)
        with _reading(path):
            return _read_stored(path, columns).finite().vertices

    sweeps = sorted(map(Path, paths), key=natural)
    with _reading(Path(poses)):
        trajectory = sweep_poses(Path(poses), sweeps)
    return fuse_sweeps(sweeps, trajectory, read)


def cloud_of(contents: Contents, samples: int = SAMPLES) -> Cloud:
    if voxels := contents.vertices.voxels:
        reserve(4 * voxels.filled.size + 80 * len(contents.vertices), "finding its boundary")
        return Cloud(*voxels.boundary(), up="y", voxels=voxels)
    return sample_surface(contents.vertices, contents.faces, samples)


def read_mesh(path: str | Path) -> Trimesh:
    """The vertices, faces and colours of a file, as they are stored. A cloud has no faces."""
    from trimesh import Trimesh

    contents = read_contents(Path(path))
    cloud = contents.vertices
    return Trimesh(cloud.points, contents.faces, vertex_colors=cloud.colours, process=False)


def read_voxels(path: str | Path) -> VoxelGrid:
    """The grid of a binvox file."""
    if not (voxels := read_contents(Path(path)).vertices.voxels):
        raise InputError(f"{path}: voxels are read from .binvox files")
    return voxels


def describe(path: str | Path, contents: Contents | None = None) -> dict[str, Any]:
    """What a file holds, ready for JSON. A mesh's points are its vertices, and a grid's are its filled voxels."""
    contents = contents or read_contents(Path(path))
    cloud = contents.vertices
    return {
        "path": str(path),
        "format": layout_of(Path(path)).NAME if Path(path).is_dir() else Path(path).suffix[1:].lower(),
        "points": len(cloud),
        "faces": len(contents.faces),
        "normals": cloud.normals is not None,
        "colours": cloud.colours is not None,
        "bbox_min": cloud.points.min(axis=0).tolist(),
        "bbox_max": cloud.points.max(axis=0).tolist(),
        **({"voxels": list(cloud.voxels.filled.shape)} if cloud.voxels else {}),
        **({"frames": tally.frames, "skipped": tally.skipped} if (tally := contents.tally) else {}),
    }


def is_recording(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".sens"


def check_scan_path(path: Path) -> None:
    """Raise InputError for what can be seen to be wrong without reading the file."""
    try:
        if path.is_dir():
            with _reading(path):
                layout_of(path)
            return
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if path.suffix.lower() not in MODULES:
        raise InputError(f"{path}: unknown extension; scans are read from {' '.join(SCAN_SUFFIXES)}")
    if not size:
        raise InputError(f"{path}: the file is empty")


def read_contents(
    path: Path,
    columns: Names = None,
    intrinsics: Numbers = None,
    depth_scale: float | None = None,
    frames: Choice = None,
) -> Contents:
    """The finite vertices of a file, and their faces. A recording's `frames` may be chosen by their numbers."""
    check_scan_path(path)
    with _reading(path):
        stored = _read_stored(path, columns, intrinsics, depth_scale, frames)
        contents = stored.finite()
        if not contents.vertices:
            raise InputError("every point is NaN or infinite" if stored.vertices else "it holds no points")
        return contents


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong becomes one line that names the path."""
    try:
        with _QUIET, warnings.catch_warnings(action="ignore"):  # the libraries' remarks on bad files would crowd ours
            yield
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {_one_line(getattr(error, 'strerror', None) or error)}") from error
    except MemoryError as error:
        raise InputError(f"{path}: it does not fit in memory, or its header is damaged") from error
    except ImportError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file, and lets others through
        kind = "recording" if path.is_dir() else f"{path.suffix[1:].upper()} file"
        raise InputError(f"{path}: not a readable {kind} ({_one_line(error)})") from error


def _read_stored(
    path: Path, columns: Names, intrinsics: Numbers = None, depth_scale: float | None = None, frames: Choice = None
) -> Contents:
    names, module = None if columns is None else parse_names(columns), MODULES.get(path.suffix.lower())
    reader = layout_of(path) if path.is_dir() else import_module(f"sparse_convonet.io.formats.{module}")
    if hasattr(reader, "frames"):
        from .recordings.frame import Frame, calibrated
        from .recordings.fusion import fuse

        numbered = enumerate(reader.frames(path.absolute()))  # photos are read later, maybe from another folder
        chosen = (frame for number, frame in numbered if frames is None or frames(number))
        kept = list(calibrated(chosen, intrinsics, depth_scale))
        fused = fuse(kept, getattr(reader, "UP", None))
        return replace(fused, vertices=replace(fused.vertices, photos=tuple(filter(Frame.is_photo, kept))))
    return reader.read(path, names) if module in TABLES else reader.read(path)


def _one_line(cause: object) -> str:
    return shorten("".join(letter if letter.isprintable() else " " for letter in str(cause)), 200, placeholder=" ...")
