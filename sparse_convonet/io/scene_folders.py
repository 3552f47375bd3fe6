"""Finding the scenes that a path stands for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from glob import escape
from pathlib import Path
from typing import Literal, get_args

from ..errors import InputError
from ..geometry import Up
from .paths import distinct_names
from .read import check_scan_path

Source = Literal["clean_2", "clean", "sens", "house", "regions"]
ENDINGS = {"clean_2": "_vh_clean_2.ply", "clean": "_vh_clean.ply", "sens": ".sens"}  # ScanNet's, most wanted first
SHELVES = ("", "scans", "scans_test", "scenes", "v1/scans")  # where, under a root, the scenes' folders lie
DEPTH = 5  # levels of folders that are searched


@dataclass(frozen=True)
class SceneFiles:
    name: str
    scan: Path  # it may be missing, which is reported in the scene's turn
    truth: Path | None = None  # the mesh, or the samples of it, that the result is scored against
    notes: Path | None = None  # ScanNet's .txt
    up: Up | None = None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.scan, self.truth, self.notes) if path]


def find_scenes(path: Path, source: Source | None = None, root: Path | None = None) -> list[SceneFiles]:
    """The scenes in a folder or below it, in a split list whose scenes lie under `root`, or in one file."""
    if path.is_dir():
        scenes = list(_search(path, source, DEPTH))
    elif names := _listed_names(path):
        scenes = _look_up(names, source, [root] if root else list(path.absolute().parents[:2]), path)
    else:
        scenes = [_scene_of(path)]
    if not scenes:
        kind = f"with --source {source}" if source else "of ScanNet or Matterport3D, and no pointcloud.npz"
        raise InputError(f"{path}: found no scenes {kind}")
    names = distinct_names([scene.name for scene in scenes])
    return [replace(scene, name=name) for scene, name in zip(scenes, names, strict=True)]


def _search(folder: Path, source: Source | None, depth: int) -> Iterator[SceneFiles]:
    yield from (found := scenes_in(folder, source))
    if depth and not found:
        for child in sorted(folder.glob("[!.]*/")):
            yield from _search(child, source, depth - 1)


def scenes_in(folder: Path, source: Source | None) -> list[SceneFiles]:
    """Those of that very folder."""
    if source is None and (cloud := _first(folder, "pointcloud.npz")):
        return [SceneFiles(folder.resolve().name, cloud, _first(folder, "mesh_fused.ply") or cloud, up="y")]
    return _scannet(folder, source) or _matterport(folder, source)


def _scannet(folder: Path, source: Source | None) -> list[SceneFiles]:
    if source not in (None, *ENDINGS):
        return []
    names = {path.name.removesuffix(end) for end in ENDINGS.values() for path in folder.glob(f"[!.]*{end}")}
    if not names and re.fullmatch(r"scene\d{4}_\d\d", folder.name) and not any(folder.glob("*/scene*.txt")):
        names = {folder.name}  # an unfinished download is a bad scene, and must not pass unseen
    scenes = []
    for name in sorted(names):
        files = [name + end for end in ENDINGS.values()]
        scan = folder / (name + ENDINGS[source]) if source else _first(folder, *files) or folder / files[0]
        truth = scan if scan.suffix == ".ply" else _first(folder, *files[:2])
        scenes.append(SceneFiles(name, scan, truth, folder / f"{name}.txt", "z"))
    return scenes


def _matterport(folder: Path, source: Source | None) -> list[SceneFiles]:
    """`folder` is a house's, or one of its two folders of meshes."""
    name = folder.resolve().name
    house, inside = (folder / "..", name) if name.endswith("_segmentations") else (folder, None)
    name = house.resolve().name
    meshes = {}
    if source in (None, "house") and inside != "region_segmentations":
        meshes = {path.stem: path for path in house.glob("house_segmentations/[!.]*.ply")}
    if source in (None, "regions") and inside != "house_segmentations" and not meshes:
        regions = sorted(house.glob("region_segmentations/region*.ply"), key=lambda path: (len(path.name), path))
        meshes = {f"{name}_{path.stem}": path for path in regions}
    if not meshes and source in (None, "house", "regions") and not (house / name).is_dir():
        wanted = "region_segmentations/region0.ply" if source == "regions" else f"house_segmentations/{name}.ply"
        meshes = {name: house / wanted} if any(house.glob("*_segmentations*")) else {}  # not unpacked: a bad scene
    return [SceneFiles(name, path, path, up="z") for name, path in meshes.items()]


def _scene_of(file: Path) -> SceneFiles:
    """The scene that a file is the scan of. Any other scan is a scene without a truth."""
    known = (scene for source in (None, *get_args(Source)) for scene in scenes_in(file.parent, source))
    return next((scene for scene in known if scene.scan.resolve() == file.resolve()), SceneFiles(file.stem, file))


def _listed_names(path: Path) -> list[str]:
    """The names in a split list, which has one to a line. A table of points has several values there."""
    if path.suffix.lower() != ".lst":
        check_scan_path(path)
    if path.suffix.lower() not in (".txt", ".lst"):
        return []
    names: dict[str, None] = {}  # in order, each once
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in file:
            if len(re.findall(r"[^\s,;|]+", name := line.partition("#")[0].strip())) > 2:
                return []
            names[name] = None
    return [name for name in names if name]


def _look_up(names: list[str], source: Source | None, roots: list[Path], listing: Path) -> list[SceneFiles]:
    def scenes_of(name: str) -> list[SceneFiles]:
        folders = (root / shelf / name for root in roots for shelf in SHELVES)
        return next(filter(None, (list(_search(folder, source, 1)) for folder in folders if folder.is_dir())), [])

    found = {name: scenes_of(name) for name in names}
    if not any(found.values()):
        raise InputError(f"{listing}: found none of its scenes under {roots[0]}: name their folder with --root")
    return [scene for name in names for scene in found[name] or [SceneFiles(Path(name).name, roots[0] / name)]]


def _first(folder: Path, *names: str) -> Path | None:
    return next((path for name in names for path in folder.glob(escape(name))), None)
