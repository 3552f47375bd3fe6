"""Shaded pictures of meshes, made without a display or OpenGL."""

from .camera import Camera
from .picture import render, write_picture

__all__ = ["Camera", "render", "write_picture"]
