"""How a mesh is coloured: at its vertices, or by a texture. Colours are sRGB everywhere but in GLB's `COLOR_0`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from ..budget import reserve

if TYPE_CHECKING:
    from PIL.Image import Image
    from trimesh import Trimesh

QUALITY = 90  # of JPEG


@dataclass(frozen=True)
class Texture:
    image: Image
    uv: np.ndarray  # (V, 2) from the picture's lower left corner

    def at(self, uv: np.ndarray) -> np.ndarray:
        """The (N, 3) uint8 colours at (N, 2) coordinates."""
        from scipy.ndimage import map_coordinates

        reserve(14 * self.image.width * self.image.height + 40 * len(uv), "reading the texture")
        pixels = np.array([(1 - uv[:, 1]) * self.image.height, uv[:, 0] * self.image.width]) - 0.5
        channels = np.asarray(self.image.convert("RGB")).transpose(2, 0, 1)
        return np.column_stack([map_coordinates(channel, pixels, order=1, mode="grid-wrap") for channel in channels])

    def write_jpeg(self, file: BinaryIO) -> None:
        """With its chroma in full: halved, it would run from one chart into the next."""
        reserve(8 * self.image.width * self.image.height, "writing the texture")
        self.image.convert("RGB").save(file, "JPEG", quality=QUALITY, subsampling=0)


def texture_of(mesh: Trimesh) -> Texture | None:
    material, uv = getattr(mesh.visual, "material", None), np.asarray(getattr(mesh.visual, "uv", None))
    image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
    return Texture(image, uv) if image and uv.shape == (len(mesh.vertices), 2) else None


def vertex_colours(mesh: Trimesh) -> np.ndarray | None:
    """(V, 4) uint8 RGBA, if the mesh has vertex colours or a texture."""
    if texture := texture_of(mesh):
        return np.pad(texture.at(texture.uv), [(0, 0), (0, 1)], constant_values=255)
    return getattr(mesh.visual, "vertex_colors", None) if getattr(mesh.visual, "kind", None) == "vertex" else None


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """Both run from 0 to 1, as in IEC 61966-2-1."""
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear.clip(0) ** (1 / 2.4) - 0.055)
