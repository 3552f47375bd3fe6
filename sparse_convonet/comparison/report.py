"""A comparison's table and pictures."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from trimesh import Trimesh

from ..atomic import atomic_path
from ..data import StoredScenes
from ..evaluation.benchmark import shown
from ..io import Cloud
from ..preview import Camera, render

Results = dict[str, dict[str, Any]]
PICTURED, PICTURE = 3, (480, 360)
COLUMNS = {
    "iou": ("IoU", "{:.3f}"),
    "chamfer_l1": ("Chamfer-L1", "{:.3f}"),
    "normal_consistency": ("normals", "{:.3f}"),
    "f_score": ("F-score", "{:.3f}"),
    "seconds": ("s a scene", "{:.2f}"),
    "peak_memory_mb": ("peak MB", "{:,.0f}"),
    "parameters": ("parameters", "{:,}"),
    "scenes_seen": ("scenes seen", "{:,}"),
    "distinct_scenes_seen": ("distinct", "{:,}"),
}


def write(results: Results, scenes: StoredScenes, folder: Path) -> None:
    with atomic_path(folder / "table.md") as temporary:
        temporary.write_text(table(results), encoding="utf-8")
    for name, figure in {"curves.png": _curves(results), "renders.png": _renders(results, scenes, folder)}.items():
        with atomic_path(folder / name) as temporary:
            figure.savefig(temporary, dpi=120)


def table(results: Results) -> str:
    """In Markdown."""
    rows = [["method", *(title for title, _ in COLUMNS.values())], ["---", *["---:"] * len(COLUMNS)]]
    for name, result in results.items():
        cells = (form.format(result[key]) if key in result else "" for key, (_, form) in COLUMNS.items())
        rows.append([f"`{re.sub(r'[|`]', '?', name)}`", *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def pictured(scenes: StoredScenes) -> list[int]:
    return sorted({round(place) for place in np.linspace(0, len(scenes) - 1, PICTURED)})


def mesh_path(folder: Path, index: int) -> Path:
    return folder / f"mesh_{index}.npz"


def _curves(results: Results) -> Figure:
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel="minutes of training", ylabel="IoU of the field on validation scenes", ylim=(0, 1))
    axes.grid(alpha=0.3)
    for name, result in results.items():
        if curve := [(point["seconds"] / 60, point["iou"]) for point in result.get("curve", []) if "iou" in point]:
            axes.plot(*zip(*curve, strict=True), marker="o", label=name.replace("$", r"\$"))
    if axes.lines:
        axes.legend()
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
