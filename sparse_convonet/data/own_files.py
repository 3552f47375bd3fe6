"""Finding a user's own scans, and any true meshes, in a folder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..io import MESH_SUFFIXES, SCAN_SUFFIXES
from ..io.recordings.layouts import find_layout
from ..io.scene_folders import SceneFiles, scenes_in

TRUTH = ".truth"  # NAME.truth.ply is the true mesh of the scan or recording NAME


def find_scans(folder: Path) -> list[SceneFiles]:
    scans = list(_search(folder)) if folder.is_dir() else []
    if not scans:
        raise InputError(f"{folder} is not a folder with scans, recordings or ScanNet scenes")
    return scans


def _search(folder: Path) -> Iterator[SceneFiles]:
    if find_layout(folder):
        yield _with_truth(folder.absolute(), folder.absolute().name)
    elif scenes := _published(folder):
        yield from scenes
    else:
        paths = sorted(folder.glob("[!.]*"))
        for path in paths:
            if path.is_dir():
                yield from _search(path)
            elif path.stem.lower().endswith(TRUTH):
                if not any(path.stem[: -len(TRUTH)] in (other.stem, other.name) for other in paths):
                    raise InputError(f"{path} is the true mesh of a scan that is not beside it")
            elif path.suffix.lower() in SCAN_SUFFIXES:
                yield _with_truth(path, path.stem)


def _published(folder: Path) -> list[SceneFiles]:
    """Of ScanNet and its like: a recording and its mesh, or else the mesh as a scan without a truth."""
    filmed, meshed = ([s for s in scenes_in(folder, kind) if s.truth and s.scan.is_file()] for kind in ("sens", None))
    return filmed or [replace(scene, truth=None) if scene.truth == scene.scan else scene for scene in meshed]


def _with_truth(scan: Path, name: str) -> SceneFiles:
    names = {f"{name}{TRUTH}{suffix}".lower() for suffix in MESH_SUFFIXES}
    return SceneFiles(
        name, scan, min((path for path in scan.parent.iterdir() if path.name.lower() in names), default=None)
    )
