"""Open3D's window, where it is installed and there is a display."""

import os
import sys
from types import ModuleType

import numpy as np
from trimesh import Trimesh

from ..errors import InputError
from ..io import up_of, upright
from ..io.write import vertex_colours


def load_viewer() -> ModuleType:
    """Open3D, if a window can be opened."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY") and not os.environ.get("WAYLAND_DISPLAY"):
        raise InputError("there is no display to show a mesh on; --preview needs none")
    try:
        import open3d
    except ImportError as error:
        raise InputError(f"the viewer needs Open3D ({error}): pip install 'sparse-convonet[open3d]'") from None
    return open3d


def show(mesh: Trimesh, title: str) -> None:
    """Wait until the window is closed. The backs of faces are hidden, so one looks into a room through its walls."""
    open3d = load_viewer()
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
