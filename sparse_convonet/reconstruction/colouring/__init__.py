"""A mesh's colours, from its scan: at its vertices, or in a texture."""

from .texture import check_texture, faces_for_texture, textured
from .vertices import coloured

__all__ = ["check_texture", "coloured", "faces_for_texture", "textured"]
