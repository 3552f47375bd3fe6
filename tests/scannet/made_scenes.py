"""A small room with a chest in it, written byte by byte as ScanNet, Matterport3D and the paper's scripts write theirs.

Nothing here uses the package. The layouts are those of ScanNet's README and SensReader, Matterport's
data_organization.md, and the paper's scripts/dataset_scannet and scripts/dataset_matterport.
"""

import struct
import zlib
from io import BytesIO

import numpy as np
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

ROOM = np.array([[0, 0, 0], [1.8, 1.5, 1.1]])
CHEST = np.array([[0.3, 0.3, 0], [0.9, 0.7, 0.35]])
TO_SCAN = trimesh.transformations.compose_matrix(angles=(0, 0, 0.5), translate=(3, 2, 0.1))  # scans are not aligned


def room_mesh():
    walls, chest = trimesh.creation.box(bounds=ROOM), trimesh.creation.box(bounds=CHEST)
    walls.invert()
    chest.update_faces(chest.face_normals[:, 2] > -0.5)
    mesh = trimesh.util.concatenate([walls, chest]).subdivide_to_size(0.15)
    centres = mesh.triangles_center
    mesh.update_faces(~((centres > CHEST[0] - (0, 0, 1)) & (centres < CHEST[1] * (1, 1, 0.01))).all(axis=1))
    return mesh


def paint(points):
    """Red in one half of the room, blue in the other."""
    return np.where(points[..., :1] > 0.9, (255, 0, 0), (0, 0, 255)).astype(np.uint8)


def signed_distance(points):
    """To the room's surface; positive in the air."""

    def outside(box):
        gaps = np.maximum(box[0] - points, points - box[1])
        return np.linalg.norm(gaps.clip(0), axis=-1) + gaps.max(axis=-1).clip(max=0)

    return np.minimum(-outside(ROOM), outside(CHEST))


def write_ply(path, mesh, matterport=False):
    floats = ["x", "y", "z", *(["nx", "ny", "nz", "tx", "ty"] if matterport else [])]
    colours = ["red", "green", "blue", *([] if matterport else ["alpha"])]
    labels = ["material_id", "segment_id", "category_id"] if matterport else []
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(mesh.vertices)}"]
    header += [f"property float {name}" for name in floats] + [f"property uchar {name}" for name in colours]
    header += [f"element face {len(mesh.faces)}", "property list uchar int vertex_indices"]
    header += [f"property int {name}" for name in labels]
    placed = mesh.copy().apply_transform(TO_SCAN)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        for point, normal, colour in zip(placed.vertices, placed.vertex_normals, paint(mesh.vertices), strict=True):
            values = [*point, *normal, 0, 0][: len(floats)] + [*colour, 255][: len(colours)]
            file.write(struct.pack(f"<{len(floats)}f{len(colours)}B", *values))
        for face in mesh.faces:
            file.write(struct.pack(f"<B{3 + len(labels)}i", 3, *face, *[7] * len(labels)))


def write_scannet(folder, aligned=True):
    write_ply(folder / f"{folder.name}_vh_clean_2.ply", room_mesh())
    notes = {"axisAlignment": " ".join(f"{value:f}" for value in np.linalg.inv(TO_SCAN).flat)} if aligned else {}
    notes |= {"colorHeight": 968, "colorWidth": 1296, "fx_depth": 577.870605, "sceneType": "Living room / Lounge"}
    (folder / f"{folder.name}.txt").write_text("".join(f"{key} = {value} \n" for key, value in notes.items()))


def write_pointcloud(folder):
    """Y-up by a swap of axes, in the unit cube with the floor at -0.5, in half precision."""
    mesh = room_mesh()
    points, faces = mesh.sample(20_000, return_index=True, seed=0)
    points = (points - ROOM[1] * (0.5, 0.5, 0)) / ROOM.max() - (0, 0, 0.5)
    folder.mkdir(parents=True)
    arrays = {"points": points, "normals": mesh.face_normals[faces]}
    np.savez(folder / "pointcloud.npz", **{name: a[:, [0, 2, 1]].astype(np.float16) for name, a in arrays.items()})


def camera_path(count):
    """(4, 4) poses in the room's coordinates that turn about twice while nodding."""
    for angle in np.linspace(0, 4 * np.pi, count, endpoint=False):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("ZX", [angle, -np.pi / 2 + 0.9 * np.sin(3.5 * angle)]).as_matrix()
        pose[:3, 3] = 0.9 + 0.4 * np.cos(angle / 2), 0.75 + 0.3 * np.sin(angle / 2), 0.7
        yield pose


def intrinsics(width, height, zoom):
    return np.array([[zoom * width, 0, width / 2 - 0.5, 0], [0, zoom * width, height / 2 - 0.5, 0], *np.eye(4)[2:]])


def look(pose, width, height, zoom):
    """The (H, W) depths along the camera's axis, and the (H, W, 3) places that the pixels see."""
    u, v = np.meshgrid(np.arange(width) - width / 2 + 0.5, np.arange(height) - height / 2 + 0.5)
    rays = np.stack([u / (zoom * width), v / (zoom * width), np.ones_like(u)], axis=-1) @ pose[:3, :3].T
    walls, chest = ((box[:, None, None] - pose[:3, 3]) / rays for box in (ROOM, CHEST))
    enter, leave = chest.min(axis=0).max(axis=-1), chest.max(axis=0).min(axis=-1)
    depths = np.where((enter > 0) & (enter < leave), enter, walls.max(axis=0).min(axis=-1))
    return depths, pose[:3, 3] + depths[..., None] * rays


def write_sens(path, count=40, size=(64, 48), colour="JPEG", compressed=True, lost=(0, 7), noise=0.0, version=4):
    rng, colour_size = np.random.default_rng(0), (size[0] * 2 + 16, size[1] * 2 + 8)
    with path.open("wb") as file:
        file.write(struct.pack("<IQ15s", version, 15, b"StructureSensor"))
        for matrix in (intrinsics(*colour_size, 0.7), np.eye(4), intrinsics(*size, 0.8), np.eye(4)):
            file.write(struct.pack("<16f", *matrix.flat))
        kind = {"RAW": 0, "PNG": 1, "JPEG": 2, None: -1}[colour]
        file.write(struct.pack("<2i4IfQ", kind, compressed, *colour_size, *size, 1000, count))
        for index, pose in enumerate(camera_path(count)):
            depths = look(pose, *size, 0.8)[0] + rng.normal(0, noise, size[::-1])
            depths[::9, ::7] = 0
            depth = np.rint(1000 * depths).astype("<u2").tobytes()
            depth, picture = zlib.compress(depth) if compressed else depth, BytesIO()
            if colour:
                pixels = paint(look(pose, *colour_size, 0.7)[1])
                picture.write(pixels.tobytes()) if colour == "RAW" else Image.fromarray(pixels).save(picture, colour)
            stored = np.full((4, 4), -np.inf) if index in lost else TO_SCAN @ pose
            file.write(struct.pack("<16f4Q", *stored.flat, index, index, picture.tell(), len(depth)))
            file.write(picture.getvalue() + depth)
        file.write(struct.pack("<Q15dQ", 1, *[0] * 15, 0))  # one reading of the inertial sensor
