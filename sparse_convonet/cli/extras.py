"""What `reconstruct` can write beside a mesh."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..budget import reserve
from ..errors import InputError
from ..io import up_of, upright
from ..io.write import texture_paths
from .terminal import log

if TYPE_CHECKING:
    from trimesh import Trimesh

    from ..models import Field


def to_scale(mesh: Trimesh, field: Field) -> Trimesh:
    """The mesh with one unit on all axes, for the eye."""
    if ((units := field.grid.units.cpu().numpy()) == 1).all():
        return mesh
    reserve(2 * (mesh.vertices.nbytes + mesh.faces.nbytes), "converting to metres")
    scaled = mesh.copy()
    scaled.vertices = mesh.vertices * units
    return scaled


@dataclass(frozen=True)
class Extras:
    preview: bool
    occupancy: bool
    height: float | None  # of a slice
    spacing: float | None
    texture: bool  # its files are written with the mesh

    def __post_init__(self) -> None:
        if self.spacing is not None and not 0 < self.spacing < math.inf:
            raise InputError(f"a spacing of {self.spacing:g} is not a length")
        if self.spacing is not None and not self.occupancy and self.height is None:
            raise InputError("--spacing goes with --occupancy or --slice")

    def paths(self, mesh: Path) -> dict[str, Path]:
        wanted = {
            "preview": self.preview and ".png",
            "occupancy": self.occupancy and ".occupancy.npz",
            "slice": self.height is not None and ".slice.npz",
            "slice_picture": self.height is not None and ".slice.png",
        }
        own = {name: mesh.with_suffix(suffix) for name, suffix in wanted.items() if suffix}
        return (texture_paths(mesh) if self.texture else {}) | own

    def write(self, mesh: Trimesh, field: Field, paths: dict[str, Path]) -> None:
        if not paths:
            return
        from ..preview import render, write_picture
        from ..reconstruction import occupancy_grid

        if self.preview:
            log.info("drawing")
            write_picture(render(to_scale(mesh, field)), paths["preview"])
        if self.occupancy:
            occupancy_grid(field, mesh, self.spacing).write(paths["occupancy"])
        if self.height is not None:
            layer = occupancy_grid(field, mesh, self.spacing, self.height)
            layer.write(paths["slice"])
            write_picture(layer.picture(upright(up_of(mesh))), paths["slice_picture"])
