"""Rooms of boxes, filmed exactly and saved as each layout's documentation says. Nothing here uses the package."""

import json

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

ROOM = np.array([[0, 0, 0], [3, 2.4, 2]])
CHEST = np.array([[0.3, 0.3, 0], [0.9, 0.7, 0.5]])
SIZE, LENS = (64, 48), (52.0, 50.0, 30.5, 24.5)
FLIP = np.diag([1, -1, -1, 1])


def cast(eye, rays, boxes):
    """How many times each of (..., 3) rays goes into the way to the first box, or else to the room's shell."""

    def slabs(box):
        with np.errstate(divide="ignore"):
            return np.stack([(corner - eye) / rays for corner in box])

    lengths = slabs(ROOM).max(axis=0).min(axis=-1)
    for box in boxes:
        enter, leave = slabs(box).min(axis=0).max(axis=-1), slabs(box).max(axis=0).min(axis=-1)
        lengths = np.where((enter > 0) & (enter < np.minimum(leave, lengths)), enter, lengths)
    return lengths


def outside(points, box):
    gaps = np.maximum(box[0] - points, points - box[1])
    return np.linalg.norm(gaps.clip(0), axis=-1) + gaps.max(axis=-1).clip(max=0)


def errors(points, boxes=(CHEST,)):
    return abs(np.min([-outside(points, ROOM), *(outside(points, box) for box in boxes)], axis=0))


def paint(points):
    return np.where(points[..., 2:] > 0.4, (250, 0, 0), (0, 0, 250)).astype(np.uint8)


def looking(eye, target):
    """The pose of a level camera with z ahead and y down."""
    ahead = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(ahead, (0, 0, 1)) / np.hypot(*ahead[:2])
    return np.vstack([np.c_[right, np.cross(ahead, right), ahead, eye], [0, 0, 0, 1]])


def walk(count):
    return [looking((2.2, y, 1.2), (0.5, 0.6 + y / 4, 0.5)) for y in np.linspace(0.6, 1.8, count)]


def film(pose, boxes=(CHEST,), zoom=1, k1=0.0):
    """Depths along z, and the picture. A lens with `k1` shows the ray x at x (1 + k1 r²)."""
    u, v = np.meshgrid(*((np.arange(zoom * side) + 0.5) / zoom - 0.5 for side in SIZE))
    shown = xy = np.stack([(u - LENS[2]) / LENS[0], (v - LENS[3]) / LENS[1]], axis=-1)
    for _ in range(20 * bool(k1)):
        xy = shown / (1 + k1 * (xy**2).sum(axis=-1, keepdims=True))
    rays = np.dstack([xy, np.ones_like(u)]) @ pose[:3, :3].T
    depths = cast(pose[:3, 3], rays, boxes)
    return depths, paint(pose[:3, 3] + depths[..., None] * rays)


def matrix(zoom=1, side=3):
    result, (fx, fy, cx, cy) = np.eye(side), LENS
    result[:2, :3] = [[zoom * fx, 0, zoom * (cx + 0.5) - 0.5], [0, zoom * fy, zoom * (cy + 0.5) - 0.5]]
    return result


def save(path, values, scale=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".txt":
        np.savetxt(path, values, delimiter="\t ")
    else:
        Image.fromarray(values if scale is None else np.rint(values * scale).astype(np.uint16)).save(path)


def tum_row(time, pose):
    return [time, *pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]


def three_d_match(folder, poses):
    save(folder / "camera-intrinsics.txt", matrix())
    for n, pose in enumerate(poses):
        depths, picture = film(pose)
        depths[10:14, 20:30] = 65.535
        save(folder / f"seq-01/frame-{n:06}.depth.png", depths, 1000)
        save(folder / f"seq-01/frame-{n:06}.color.png", picture)
        save(folder / f"seq-01/frame-{n:06}.pose.txt", pose)


def scannet(folder, poses):
    for name, zoom in (("depth", 1), ("color", 2)):
        save(folder / f"intrinsic/intrinsic_{name}.txt", matrix(zoom, 4))
        save(folder / f"intrinsic/extrinsic_{name}.txt", np.eye(4))
    for n, pose in enumerate(poses):
        save(folder / f"depth/{5 * n}.png", film(pose)[0], 1000)
        save(folder / f"color/{5 * n}.jpg", film(pose, zoom=2)[1])
        save(folder / f"pose/{5 * n}.txt", pose)


def tum(folder, poses):
    """The camera slides, and no pose or picture has the time of a depth image."""
    lists, rows = {"depth": ["# depth maps", "# file: 'mine.bag'"], "rgb": ["# color images"]}, []
    for n, pose in enumerate(poses):
        time, images = 1305031102.16 + n, film(pose)
        for kind, image, at, scale in (("depth", images[0], time, 5000), ("rgb", images[1], time + 0.012, None)):
            save(folder / f"{kind}/{at:.6f}.png", image, scale)
            lists[kind].append(f"{at:.6f} {kind}/{at:.6f}.png")
        row = np.array(tum_row(time, pose))
        slide = np.array([1, 1, 0, 0, 0, 0, 0, 0])
        rows += [row - 0.01 * slide, (row + 0.03 * slide) * [1, 1, 1, 1, -1, -1, -1, -1]]
    for kind, lines in lists.items():
        (folder / f"{kind}.txt").write_text("\n".join(lines))
    np.savetxt(folder / "groundtruth.txt", rows, "%.6f", header="timestamp tx ty tz qx qy qz qw")


def nerfstudio(folder, poses, zoom=1, k1=0.0):
    frames = []
    for n, pose in enumerate(poses):
        save(folder / f"depth/{n}.png", film(pose, zoom=zoom, k1=k1)[0], 1000)
        save(folder / f"images/{n}.png", film(pose, zoom=2, k1=k1)[1])
        files = {"file_path": f"./images/{n}.png", "depth_file_path": f"depth/{n}.png"}
        frames.append(files | {"transform_matrix": (pose @ FLIP).tolist(), "fl_x": 2 * LENS[0]})
    camera = {"fl_y": 2 * LENS[1], "cx": 2 * LENS[2] + 1, "cy": 2 * LENS[3] + 1, "w": 128, "h": 96, "k1": k1}
    (folder / "transforms.json").write_text(json.dumps(camera | {"frames": frames}))


def scanner_app(folder, poses):
    """Depths of low confidence are wrong, and only some frames have a photo."""
    for n, pose in enumerate(poses):
        depths, confidence = film(pose)[0], np.full(SIZE[::-1], 2, np.uint8)
        depths[10:14], confidence[10:14] = 7, 0
        save(folder / f"depth_{n:05}.png", depths, 1000)
        save(folder / f"conf_{n:05}.png", confidence)
        if n % 2 == 0:
            save(folder / f"frame_{n:05}.jpg", film(pose, zoom=3)[1])
        projection = np.diag([2 * LENS[0] / SIZE[0], 2 * LENS[1] / SIZE[1], -1, 0])
        notes = {"cameraPoseARFrame": pose @ FLIP, "intrinsics": matrix(3), "projectionMatrix": projection}
        text = json.dumps({key: values.ravel().tolist() for key, values in notes.items()})
        (folder / f"frame_{n:05}.json").write_text(text)
