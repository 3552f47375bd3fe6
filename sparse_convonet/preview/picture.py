"""Light, colour and the picture's file."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter
from trimesh import Trimesh

from ..atomic import atomic_path
from ..budget import reserve
from ..io.appearance import texture_of, vertex_colours
from .camera import Camera, project
from .raster import rasterise

OVERSAMPLING, MARGIN = 2, 0.03
CLAY, BACKS = np.array([232, 226, 214], np.float32), np.array([0.78, 0.86, 1], np.float32)  # backs of faces are bluish
AMBIENT = 0.33
PIXEL_BYTES, FACE_BYTES = 80, 340
LIGHTS = np.array([[-0.22, 0.27, 0.42], [0.09, -0.08, 0.22]])  # right, up and towards the viewer; length is strength


def render(
    mesh: Trimesh, camera: Camera | None = None, *, size: tuple[int, int] = (1200, 900), colours: bool = True
) -> np.ndarray:
    """An (H, W, 3) uint8 picture on white, for a `size` of (W, H). Without `colours` the mesh is plain clay."""
    width, height = OVERSAMPLING * np.array(size)
    reserve(PIXEL_BYTES * width * height + FACE_BYTES * len(mesh.faces), "the picture")
    image = np.full((height, width, 3), 255, np.uint8)
    if len(mesh.faces):
        _draw(image, mesh, camera or Camera.framing(mesh), colours)
    return np.array(Image.fromarray(image).reduce(OVERSAMPLING))


def write_picture(image: np.ndarray, path: str | Path) -> None:
    with atomic_path(Path(path)) as temporary:
        Image.fromarray(image).save(temporary)


def _draw(image: np.ndarray, mesh: Trimesh, camera: Camera, coloured: bool) -> None:
    size, faces = np.array(image.shape[1::-1]), np.asarray(mesh.faces)
    local = (np.asarray(mesh.vertices) - camera.origin) @ camera.axes.T
    seen = project(local)
    middle, pixel = camera.frame.mean(axis=0), (np.ptp(camera.frame, axis=0) / size).max() / (1 - 2 * MARGIN)
    pixels = (seen[:, :2] - middle) / pixel * [1, -1] + (size - 1) / 2
    columns = middle[0] + (np.arange(size[0]) - (size[0] - 1) / 2) * pixel
    strips = np.linspace(camera.frame[0, 0], camera.frame[1, 0], len(camera.front))
    front = np.asarray(np.interp(columns, strips, camera.front))
    corners = np.column_stack([pixels, seen[:, 2], local[:, 1:]])
    shown, weights = rasterise(corners, faces, camera.top, camera.skirting, front, size[1])

    covered = shown >= 0
    shown, weights = shown[covered], weights[covered]
    corner_rows = faces.astype(np.int32)[shown]  # (P, 3)
    paint = _paint(mesh, corner_rows, weights) if coloured else CLAY
    nearness = np.einsum("pc,pc->p", weights, (seen[:, 2] / pixel).astype(np.float32)[corner_rows])
    image[covered] = (paint * _light(seen[faces])[shown] * _openness(nearness, covered)[:, None]).clip(0, 255)


def _paint(mesh: Trimesh, corner_rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(P, 3) colours between (P, 3) corners."""
    if texture := texture_of(mesh):
        return texture.at(np.einsum("pc,pcd->pd", weights, texture.uv.astype(np.float32)[corner_rows]))
    colours = vertex_colours(mesh)
    return CLAY if colours is None else np.einsum("pc,pcd->pd", weights, colours[:, :3][corner_rows])


def _light(triangles: np.ndarray) -> np.ndarray:
    """(F, 3) light on (F, 3, 3) triangles, whichever side of them is seen."""
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-300)
    backs = normals[:, 2:] < 0
    light = AMBIENT + (np.where(backs, -normals, normals) @ LIGHTS.T).clip(0).sum(axis=1, keepdims=True)
    return (light * np.where(backs, BACKS, 1)).astype(np.float32)


def _openness(nearness: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """(P,) factors that darken what lies deeper than its surroundings, for (P,) nearness in pixels."""
    depths, reach = np.zeros((2, *covered.shape), np.float32), len(covered) // 50 + 1
    depths[0][covered], depths[1] = nearness, covered
    for _ in range(2):
        depths = uniform_filter(depths, (0, reach, reach))
    return 1.08 - 0.4 * np.tanh((depths[0][covered] / depths[1][covered] - nearness).clip(0) / reach)
