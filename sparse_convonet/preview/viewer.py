"""Open3D's window, where it is installed and there is a display."""

import ctypes
import os
import sys
from importlib.util import find_spec

import numpy as np
from trimesh import Trimesh

from ..errors import InputError
from ..io import up_of, upright
from ..io.appearance import vertex_colours


def check_viewer() -> None:
    """Open3D is not imported yet: its copy of TBB would make numba warn."""
    if not find_spec("open3d"):
        raise InputError("the viewer needs Open3D: pip install open3d")
    if sys.platform == "linux" and not os.environ.get("WAYLAND_DISPLAY") and not _x11_answers():
        raise InputError("there is no display to show a mesh on; --preview needs none")


def show(mesh: Trimesh, title: str) -> None:
    """Wait until the window is closed. The backs of faces are hidden, so one looks into a room through its walls."""
    check_viewer()
    try:
        import open3d
    except ImportError as error:
        raise InputError(f"Open3D cannot be loaded ({error})") from None
    vectors = open3d.utility.Vector3dVector
    vertices = np.asarray(mesh.vertices - np.median(mesh.vertices, axis=0))  # OpenGL has single precision
    shown = open3d.geometry.TriangleMesh(
        vectors(vertices @ upright(up_of(mesh)).T), open3d.utility.Vector3iVector(np.array(mesh.faces, np.int32))
    )
    if (colours := vertex_colours(mesh)) is not None:
        shown.vertex_colors = vectors(colours[:, :3] / 255)
    window = open3d.visualization.Visualizer()
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        if not window.create_window(title, 1280, 900):
            raise InputError("Open3D cannot open a window on this display; --preview needs none")
    window.add_geometry(shown.compute_vertex_normals())
    window.get_view_control().set_up([0, 0, 1])
    window.get_view_control().set_front([-0.4, -0.6, 0.7])
    window.run()
    window.destroy_window()


def _x11_answers() -> bool:
    """On a display that has gone away, Open3D would wait for ever in a window that nobody sees."""
    try:
        x11 = ctypes.CDLL("libX11.so.6")
    except OSError:
        return False
    x11.XOpenDisplay.restype = ctypes.c_void_p
    if display := x11.XOpenDisplay(None):
        x11.XCloseDisplay(ctypes.c_void_p(display))
    return bool(display)
