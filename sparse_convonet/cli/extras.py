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
    map: bool
    map_height: float | None
    map_unit: float | None
    texture: bool  # its files are written with the mesh

    def __post_init__(self) -> None:
        for name, length in {"spacing": self.spacing, "height": self.map_height, "unit": self.map_unit}.items():
            if length is not None and not 0 < length < math.inf:
                raise InputError(f"a {name} of {length:g} is not a length")
        if self.spacing and not (self.occupancy or self.map) and self.height is None:
            raise InputError("--spacing goes with --occupancy, --slice or --map")
        if (self.map_height or self.map_unit) and not self.map:
            raise InputError("--map-height and --map-unit go with --map")

    def paths(self, mesh: Path) -> dict[str, Path]:
        wanted = {
            "preview": self.preview and ".png",
            "occupancy": self.occupancy and ".occupancy.npz",
            "slice": self.height is not None and ".slice.npz",
            "slice_picture": self.height is not None and ".slice.png",
            "map": self.map and ".yaml",
            "map_picture": self.map and ".pgm",
        }
        own = {name: mesh.with_suffix(suffix) for name, suffix in wanted.items() if suffix}
        return (texture_paths(mesh) if self.texture else {}) | own

    def write(self, mesh: Trimesh, field: Field, paths: dict[str, Path]) -> None:
        if not paths:
            return
        from ..preview import render, write_picture
        from ..reconstruction import floor_plan, occupancy_grid

        if self.preview:
            log.info("drawing")
            write_picture(render(to_scale(mesh, field)), paths["preview"])
        if self.occupancy:
            occupancy_grid(field, mesh, self.spacing).write(paths["occupancy"])
        if self.height is not None:
            layer = occupancy_grid(field, mesh, self.spacing, self.height)
            layer.write(paths["slice"])
            write_picture(layer.picture(upright(up_of(mesh))), paths["slice_picture"])
        if self.map:
            log.info("mapping")
            floor_plan(field, mesh, self.map_height, self.spacing, self.map_unit).write(paths["map"])
