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
    scans = list(_search(folder, _truths(folder.absolute().parent))) if folder.is_dir() else []
    if not scans:
        raise InputError(f"{folder} is not a folder with scans, recordings or ScanNet scenes")
    return scans


def _search(folder: Path, beside: dict[str, Path]) -> Iterator[SceneFiles]:
    """`beside` holds the truths in its parent."""
    if find_layout(folder):  # ScanNet's frames may have been exported into their scene's folder
        meshes = (scene.scan for scene in scenes_in(folder, "clean_2") if scene.scan.is_file())
        name = folder.absolute().name
        yield SceneFiles(name, folder.absolute(), beside.get(name.lower()) or next(meshes, None))
    elif scenes := _published(folder):
        yield from scenes
    else:
        paths, truths = sorted(folder.glob("[!.]*")), _truths(folder)
        if lone := truths.keys() - {name.lower() for path in paths for name in (path.stem, path.name)}:
            raise InputError(f"{truths[min(lone)]} is the true mesh of a scan that is not beside it")
        for path in paths:
            if path.is_dir():
                yield from _search(path, truths)
            elif _is_scan(path):
                yield SceneFiles(path.stem, path, truths.get(path.stem.lower()))


def _published(folder: Path) -> list[SceneFiles]:
    """Of ScanNet and its like: a recording and its mesh, or else the mesh as a scan without a truth."""
    filmed, meshed = ([s for s in scenes_in(folder, kind) if s.truth and s.scan.is_file()] for kind in ("sens", None))
    return filmed or [replace(scene, truth=None) if scene.truth == scene.scan else scene for scene in meshed]


def _is_scan(path: Path) -> bool:
    is_notes = path.suffix == ".txt" and path.with_suffix(".sens").is_file()  # of a ScanNet scene
    return path.suffix.lower() in SCAN_SUFFIXES and not (is_notes or path.stem.lower().endswith(TRUTH))


def _truths(folder: Path) -> dict[str, Path]:
    """By their scans' names, in lower case."""
    paths = sorted(folder.glob(f"[!.]*{TRUTH}.*", case_sensitive=False), reverse=True)
    meshes = (path for path in paths if path.suffix.lower() in MESH_SUFFIXES)
    return {path.stem.lower().removesuffix(TRUTH): path for path in meshes}
