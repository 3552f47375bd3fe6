"""Looking at meshes: shaded pictures that need no display or OpenGL, and a viewer."""

from .camera import Camera
from .picture import render, write_picture
from .viewer import check_viewer, show

__all__ = ["Camera", "check_viewer", "render", "show", "write_picture"]
