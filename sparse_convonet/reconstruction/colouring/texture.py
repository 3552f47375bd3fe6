"""Baking a scan's colours into one picture, so that a mesh of few faces keeps their detail."""

import logging

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_cdt
from trimesh import Trimesh
from trimesh.remesh import subdivide_to_size
from trimesh.visual import TextureVisuals

from ...budget import reserve
from ...errors import InputError
from ...io import Cloud
from ...io.normals import area_vectors
from ...preprocess import by_parts
from .atlas import Atlas
from .photos import project
from .search import MeshIndex
from .texels import Texels
from .vertices import PART, PART_BYTES, in_metres, measured_colours

LEAST_FACES, THINNING = 20_000, 40  # with no limit given: a textured mesh keeps so many faces, or one in so many
FROM_POINTS, FROM_PHOTOS = 4, 40  # texels for each point or, if there are more of them, each vertex
ROOM_TEXELS, FACE_TEXELS, MOST_TEXELS = 5e6, 100, 3e7  # at most: for any mesh, or for each face, but never over
COARSE = 0.05  # the share of a mesh that may be coarser than its points before it is subdivided
SPLITTING_BYTES = 500  # for each face
log = logging.getLogger(__name__)


def check_texture(cloud: Cloud) -> None:
    """Raise InputError before the work that it would waste."""
    if cloud.colours is None:
        raise InputError("it has no colours to make a texture of")


def faces_for_texture(full: int) -> int:
    """How many of a mesh's faces to keep. Unwrapping them all would take far longer than making them did."""
    return max(LEAST_FACES, full // THINNING)


def textured(mesh: Trimesh, full: Trimesh, cloud: Cloud) -> Trimesh:
    """`mesh` with a texture, and its vertices doubled along the seams. It is the cloud's `full` mesh, or a simpler."""
    vertices, faces = in_metres(mesh, cloud), np.asarray(mesh.faces)
    normals = area_vectors(vertices, faces)
    area = np.linalg.norm(normals, axis=1).sum()
    wanted = (FROM_PHOTOS if cloud.photos else FROM_POINTS) * max(len(cloud), len(full.vertices))
    texel = np.sqrt(area / min(wanted, np.clip(FACE_TEXELS * len(faces), ROOM_TEXELS, MOST_TEXELS)))
    log.info("unwrapping")
    atlas = Atlas.unwrap(vertices, faces, texel)
    log.info("baking the texture")
    texels = Texels.of(atlas.corners, atlas.size, vertices[faces])
    colours = _from_points(texels, normals, full, cloud, edge=3 * max(texel, np.sqrt(area / len(cloud))))
    if cloud.photos:
        colours = project(cloud.photos, vertices[faces], texels, colours, texel)

    originals, uv, faces = atlas.split(faces)
    return Trimesh(
        mesh.vertices[originals],
        faces,
        visual=TextureVisuals(uv, image=_picture(atlas.size, texels.pixels, colours)),
        vertex_attributes={name: np.asarray(values)[originals] for name, values in mesh.vertex_attributes.items()},
        metadata=mesh.metadata,
        process=False,
    )


def _from_points(texels: Texels, normals: np.ndarray, full: Trimesh, cloud: Cloud, edge: float) -> np.ndarray:
    """(T, 3) uint8, by way of the full mesh. Its edges are split down to `edge`, or large faces would lose detail."""
    reserve(24 * len(full.faces), "baking the texture")
    vertices, faces = in_metres(full, cloud), np.asarray(full.faces)
    longest = by_parts(lambda part: np.square(vertices[part] - vertices[part[:, [1, 2, 0]]]).sum(2).max(1), faces)
    if longest[longest > edge**2].sum() > COARSE * longest.sum():
        reserve(SPLITTING_BYTES * (2 * longest / edge**2).clip(1).sum(), "baking the texture")
        vertices, faces = subdivide_to_size(vertices, faces, edge, max_iter=30)
    colours, index = measured_colours(vertices, faces, cloud, np.sqrt(np.median(longest))), MeshIndex(vertices, faces)

    def look_up(rows: np.ndarray) -> np.ndarray:
        return index.interpolate(
            colours, texels.places[rows], normals[np.searchsorted(texels.starts, rows, "right") - 1]
        )

    reserve(14 * len(texels.pixels) + PART_BYTES * PART, "baking the texture")
    return np.concatenate(
        [*map(look_up, np.array_split(np.arange(len(texels.pixels)), len(texels.pixels) // PART + 1))]
    )


def _picture(size: tuple[int, int], pixels: np.ndarray, colours: np.ndarray) -> Image.Image:
    """The gaps between the charts take the nearest colour, since a viewer's mipmaps and JPEG blend them in."""
    reserve(36 * size[0] * size[1], "baking the texture")
    image, empty = np.zeros((*size[::-1], 3), np.uint8), np.ones(size[::-1], bool)
    image.reshape(-1, 3)[pixels], empty.ravel()[pixels] = colours, False
    return Image.fromarray(image[*distance_transform_cdt(empty, return_distances=False, return_indices=True)][::-1])
