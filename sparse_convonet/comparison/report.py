"""A comparison's files and pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from trimesh import Trimesh

from ..atomic import atomic_path
from ..data import StoredScenes
from ..evaluation.benchmark import shown
from ..io import Cloud
from ..preview import Camera, render
from .tables import Results, by_class, latex, markdown

PICTURED, PICTURE = 3, (480, 360)


def write(results: Results, scenes: StoredScenes, folder: Path) -> None:
    for name, rows in {"table": list(results.items()), "classes": by_class(results)}.items():
        for suffix, text in {"md": markdown(rows), "tex": latex(rows)}.items():
            with atomic_path(folder / f"{name}.{suffix}") as temporary:
                temporary.write_text(text, encoding="utf-8")
    for name, figure in {"curves.png": _curves(results), "renders.png": _renders(results, scenes, folder)}.items():
        with atomic_path(folder / name) as temporary:
            figure.savefig(temporary, dpi=120)


def pictured(scenes: StoredScenes) -> list[int]:
    return sorted({round(place) for place in np.linspace(0, len(scenes) - 1, PICTURED)})


def mesh_path(folder: Path, index: int) -> Path:
    return folder / f"mesh_{index}.npz"


def _curves(results: Results) -> Figure:
    """A line for each seed, against time and against scenes."""
    figure, lines = Figure((11, 4.2), layout="constrained"), {}
    by_time, by_scenes = figure.subplots(1, 2, sharey=True)
    for number, (name, result) in enumerate(results.items()):
        for run in result.get("seeds", [result]):
            if curve := [point for point in run.get("curve", []) if "iou" in point]:
                seconds, steps, ious = (np.array([point[key] for point in curve]) for key in ("seconds", "step", "iou"))
                by_time.plot(seconds / 60, ious, f".-C{number}")
                lines[name] = by_scenes.plot(steps * run["scenes_seen"] / run["steps"], ious, f".-C{number}")[0]
    by_time.set(xlabel="minutes of training", ylabel="IoU of the field on validation scenes", ylim=(0, 1))
    by_scenes.set(xlabel="scenes seen", xscale="log")
    for axes in (by_time, by_scenes):
        axes.grid(alpha=0.3)
    if lines:
        figure.legend(lines.values(), [name.replace("$", r"\$") for name in lines], loc="outside right upper")
    return figure


def _renders(results: Results, scenes: StoredScenes, folder: Path) -> Figure:
    """A row for each of a few scenes: the input, the truth, and every method's mesh, all from one camera."""
    rows, titles = pictured(scenes), ["input", "truth", *results]
    figure = Figure((3 * len(titles), 2.4 * len(rows) + 0.3), layout="constrained")
    for index, row in zip(rows, figure.subplots(len(rows), len(titles), squeeze=False), strict=True):
        scene, seen = shown(scenes, index)
        meshes = [_flakes(seen, 0.005), _flakes(scene.surface, 0.008)]
        meshes += [Trimesh(**np.load(mesh_path(folder / name, index)), process=False) for name in results]
        camera = replace(Camera.framing(meshes[1], "y"), top=np.inf, skirting=np.inf)  # nothing needs cutting away
        for axes, mesh, title in zip(row, meshes, titles, strict=True):
            axes.imshow(render(mesh, camera, size=PICTURE, colours=False))
            axes.set_axis_off()
            axes.set_title(title if index == rows[0] else "", parse_math=False)
    return figure


def _flakes(cloud: Cloud, radius: float) -> Trimesh:
    """A small triangle for each point, across its normal."""
    assert cloud.normals is not None
    across = np.cross(cloud.normals, (0.36, 0.48, 0.8))
    across /= np.linalg.norm(across, axis=1, keepdims=True).clip(1e-9)
    angles = np.arange(3)[:, None, None] * 2 * np.pi / 3
    corners = cloud.points + radius * (np.cos(angles) * across + np.sin(angles) * np.cross(cloud.normals, across))
    return Trimesh(corners.reshape(-1, 3), np.arange(3 * len(cloud)).reshape(3, -1).T, process=False)
