"""A recording's photos, projected onto texels."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from ...budget import reserve
from ...compiling import kernel
from ...fusion.view import View
from ...geometry import unit
from ...io.recordings.frame import Frame
from ...vectors import transform
from .texels import Texels

MOST_PHOTOS = 200
TOLERANCE = 0.03  # times one metre more than its depth: how far a texel may lie from what the frame measured
SHARPNESS = 12  # the power of a view's quality by which it counts: high, since views are never quite in register
FRINGE = 0.08  # of a photo's side, over which it fades out
POOR = 0.02  # the quality of a view that is no better than the points: a cosine over a depth in metres
BLACK = 16.0  # levels that are added before a ratio is taken, since black has none
GAINS = 48  # cells along each side of a photo, in which its exposure is matched
SIGHT = np.dtype([("row", "i4"), ("x", "f4"), ("y", "f4"), ("weight", "f4")])  # x and y run from 0 to 1
TEXEL_BYTES, FACE_BYTES = 48, 250
log = logging.getLogger(__name__)


def project(
    photos: Sequence[Frame], triangles: np.ndarray, texels: Texels, colours: np.ndarray, texel: float
) -> np.ndarray:
    """The (T, 3) uint8 colours of the texels of (F, 3, 3) triangles, from the photos that see them best.

    Each photo is first matched to the `colours` that the points gave, so that no seam shows where the exposure changed.
    """
    reserve(TEXEL_BYTES * len(colours) + FACE_BYTES * len(triangles), "baking the texture")
    sums, sights = np.empty((len(colours), 4), np.float32), np.empty(len(colours), SIGHT)
    sums[:, :3], sums[:, 3] = colours, POOR**SHARPNESS
    centres, chosen = triangles.mean(axis=1), _spread(photos)
    spheres = np.column_stack([centres, np.linalg.norm(triangles - centres[:, None], axis=2).max(axis=1)])
    normals = unit(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]))
    for pose, view in _decoded(chosen, texel):
        cameras = np.linalg.inv(pose.astype(float))[:3], view.intrinsics @ np.eye(3, 4), view.to_picture
        size = view.picture.shape[:2]
        count = _see(texels.places, texels.starts, spheres, normals, *cameras, view.depths, size, sights)
        _blend(sums, sights[:count], view.picture, _gains(view, sights[:count:7], colours))
    return np.rint(sums[:, :3], out=sums[:, :3]).astype(np.uint8)


def _decoded(photos: Sequence[Frame], texel: float) -> Iterator[tuple[np.ndarray, View]]:
    """Their poses and views. One that cannot be read is no reason to lose the mesh."""
    errors = []
    for number, photo in enumerate(photos):
        log.info(f"projecting photo {number + 1} of {len(photos)}")
        try:
            view = photo.decode(pixel=texel)
        except Exception as error:  # each library has its own for a damaged file
            errors.append(error)
            continue
        if view and photo.pose is not None:
            yield photo.pose, view
    if errors:
        log.warning(f"the texture leaves out {len(errors)} of {len(photos)} photos, which cannot be read: {errors[0]}")


def _spread(photos: Sequence[Frame]) -> list[Frame]:
    """No more than `MOST_PHOTOS`, evenly along the camera's way. A turn of a radian is about as far as a metre."""
    way = np.linalg.norm(np.diff([photo.pose for photo in photos], axis=0), axis=(1, 2)).cumsum()
    stretches = np.append(0, way / way.max(initial=1e-9) * (MOST_PHOTOS - 1)).astype(int)
    return [photos[row] for row in np.unique(stretches, return_index=True)[1]]


def _gains(view: View, sights: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """(G, G, 3) smooth factors that take a photo to the (T, 3) colours of the texels that it sees."""
    (height, width), sums = view.picture.shape[:2], np.zeros((2, 3, GAINS**2))
    shown = view.picture[(sights["y"] * (height - 1)).astype(int), (sights["x"] * (width - 1)).astype(int)]
    cells = (sights["y"] * (GAINS - 1) + 0.5).astype(int) * GAINS + (sights["x"] * (GAINS - 1) + 0.5).astype(int)
    for totals, values in zip(sums, (colours[sights["row"]], shown), strict=True):
        totals[:] = [np.bincount(cells, channel + BLACK, GAINS**2) for channel in values.T]
    wanted, found = gaussian_filter(sums.reshape(2, 3, GAINS, GAINS), 1, axes=(2, 3)) + 1e-3
    return np.ascontiguousarray((wanted / found).transpose(1, 2, 0), np.float32)


@kernel()
def _see(
    places: np.ndarray,
    starts: np.ndarray,
    spheres: np.ndarray,
    normals: np.ndarray,
    inverse: np.ndarray,  # (3, 4) from the world to the camera,
    to_depths: np.ndarray,  # and from there to each image
    to_picture: np.ndarray,
    depths: np.ndarray,
    size: tuple[int, int],  # the picture's height and width
    sights: np.ndarray,
) -> int:
    """Record the texels that a frame sees, as its own depths tell, and return their number."""
    (height, width), count = depths.shape, 0
    slope = np.hypot(0.7 * width / to_depths[0, 0], 0.7 * height / to_depths[1, 1])  # of a cone about the frustum
    for face in range(len(spheres)):
        x, y, z = transform(inverse, (spheres[face, 0], spheres[face, 1], spheres[face, 2]))
        if np.hypot(x, y) - spheres[face, 3] > slope * (z + spheres[face, 3]):
            continue
        nx, ny, nz = transform(inverse, (normals[face, 0], normals[face, 1], normals[face, 2]))
        nx, ny, nz = nx - inverse[0, 3], ny - inverse[1, 3], nz - inverse[2, 3]
        for row in range(starts[face], starts[face + 1]):
            x, y, z = local = transform(inverse, (places[row, 0], places[row, 1], places[row, 2]))
            facing = -(nx * x + ny * y + nz * z)
            if facing <= 0:
                break
            u, v, _ = transform(to_depths, local)
            s, t, ahead = transform(to_picture, local)
            u, v, s, t = u / z, v / z, s / ahead / (size[1] - 1), t / ahead / (size[0] - 1)
            inset = min(s, 1 - s, t, 1 - t)
            if z > 0 and 0 <= u < width - 1 and 0 <= v < height - 1 and inset > 0:
                quality = facing / (x * x + y * y + z * z) * min(inset / FRINGE, 1) * _agreement(depths, u, v, z)
                if quality > POOR / 2:
                    sight, count = sights[count], count + 1
                    sight.row, sight.x, sight.y, sight.weight = row, s, t, quality**SHARPNESS
    return count


@kernel()
def _agreement(depths: np.ndarray, u: float, v: float, z: float) -> float:
    """One where the four pixels about a place measured its depth, and zero from halfway to one that did not."""
    i, j, share = int(v), int(u), 0.0
    for down in range(2):
        for across in range(2):
            if abs(depths[i + down, j + across] - z) < min(TOLERANCE * (1 + z), z):
                share += (1 - abs(v - i - down)) * (1 - abs(u - j - across))
    return 2 * share - 1


@kernel()
def _blend(sums: np.ndarray, sights: np.ndarray, picture: np.ndarray, gains: np.ndarray) -> None:
    """Update (T, 4) running means and their weights."""
    for sight in sights:
        row = sight.row
        sums[row, 3] += sight.weight
        share = sight.weight / sums[row, 3]
        if share > 0.01:
            shown, gain = _bilinear(picture, sight.x, sight.y), _bilinear(gains, sight.x, sight.y)
            for channel in range(3):
                colour = min(max((shown[channel] + BLACK) * gain[channel] - BLACK, 0), 255)
                sums[row, channel] += share * (colour - sums[row, channel])


@kernel()
def _bilinear(image: np.ndarray, x: float, y: float) -> tuple[float, float, float]:
    """An (H, W, 3) image at shares of its width and height."""
    u, v = x * (image.shape[1] - 1.001), y * (image.shape[0] - 1.001)
    i, j, red, green, blue = int(v), int(u), 0.0, 0.0, 0.0
    for down in range(2):
        for across in range(2):
            weight = (1 - abs(v - i - down)) * (1 - abs(u - j - across))
            red += weight * image[i + down, j + across, 0]
            green += weight * image[i + down, j + across, 1]
            blue += weight * image[i + down, j + across, 2]
    return red, green, blue
