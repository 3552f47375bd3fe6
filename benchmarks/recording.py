"""Folder to mesh, beside Open3D's TSDF fusion at 1 cm, on generated VGA frames of a room. Needs Open3D.

python benchmarks/recording.py [--frames 1000] [--folder KEPT] [--only fusion tsdf mesh]

Each method runs warm, in a process of its own. `fusion` stops at the cloud, and `mesh` goes on through the model.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import sparse_convonet as scn

INTRINSICS = np.array([[525, 0, 319.5], [0, 525, 239.5], [0, 0, 1]])
REACH, DISPARITY_STEP, SHAKE = 6.0, 0.0029, 0.003  # of a Kinect, and the error of its poses
TURN = np.radians(1.5)  # from frame to frame: 45 degrees a second


def record(folder, count):
    """A camera that turns and nods near one place, in 3DMatch's layout. Returns true points that it saw."""
    from sparse_convonet.data import generate_room

    room = generate_room(np.random.default_rng(0))
    v, u = np.indices((480, 640)).reshape(2, -1)
    rays = np.c_[u, v, np.ones(len(u))] @ np.linalg.inv(INTRINSICS).T
    lengths = np.linalg.norm(rays, axis=1)

    def shoot(number):
        rng, angle, pose = np.random.default_rng(number), number * TURN, np.eye(4)
        pose[:3, :3] = Rotation.from_euler("ZX", [angle, -1.85 + 0.45 * np.sin(1.3 * angle)]).as_matrix()
        pose[:3, 3] = room.viewpoints[0] + 0.2 * np.sin(angle * np.array([0.7, 0.9, 0.3]))
        depths = room.scene.cast(pose[:3, 3], rays / lengths[:, None] @ pose[:3, :3].T)[0] / lengths
        seen = rng.choice(np.flatnonzero(depths < REACH), 500)
        truth = pose[:3, 3] + rays[seen] * depths[seen, None] @ pose[:3, :3].T
        steps = np.rint(1 / depths.clip(0.1, 2 * REACH) / DISPARITY_STEP + rng.normal(0, 0.4, len(depths)))
        stored = np.where(depths < REACH, 1000 / DISPARITY_STEP / steps, 0).round().astype(np.uint16)
        Image.fromarray(stored.reshape(480, 640)).save(folder / f"frame-{number:06}.depth.png")
        pose[:3, 3] += rng.normal(0, SHAKE, 3)
        np.savetxt(folder / f"frame-{number:06}.pose.txt", pose)
        return truth

    np.savetxt(folder / "camera-intrinsics.txt", INTRINSICS)
    with ThreadPoolExecutor() as pool:
        return np.concatenate([*pool.map(shoot, range(count))])


def fusion(folder):
    return scn.read_cloud(folder).points


def mesh(folder):
    return np.asarray(scn.reconstruct(folder).vertices)


def tsdf(folder):
    import open3d as o3d

    grid = o3d.t.geometry.VoxelBlockGrid(("tsdf", "weight"), (o3d.core.float32,) * 2, (1, 1), 0.01, 8, 50_000)
    intrinsics = o3d.core.Tensor(np.loadtxt(folder / "camera-intrinsics.txt"))
    for path in sorted(folder.glob("*.pose.txt")):
        depth = o3d.t.io.read_image(str(path).replace("pose.txt", "depth.png"))
        view = depth, intrinsics, o3d.core.Tensor(np.linalg.inv(np.loadtxt(path))), 1000.0, REACH, 4.0
        grid.integrate(grid.compute_unique_block_coordinates(*view), *view)
    return grid.extract_triangle_mesh(0.5).vertex.positions.numpy()


def measure(method, folder, warming):
    from sparse_convonet.evaluation.meter import metered

    method(warming)
    start = time.process_time()
    with metered() as cost:
        points = method(folder)
    return points, cost.seconds, time.process_time() - start, cost.peak_bytes


def main():
    methods = {method.__name__: method for method in (fusion, tsdf, mesh)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--folder", type=Path, help="keeps the frames for the next run")
    parser.add_argument("--only", nargs="+", choices=methods, default=methods)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, warming = (Path(args.folder or scratch) / str(count) for count in (args.frames, 4))
        for path in (folder, warming):
            if not (path / "truth.npy").exists():
                path.mkdir(parents=True, exist_ok=True)
                np.save(path / "truth.npy", record(path, int(path.name)))
        print("| method | seconds | CPU seconds | peak GB | points or vertices | of the seen surface within 2 cm |")
        print("| --- " * 6 + "|")
        for name in args.only:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                points, wall, cpu, peak = pool.submit(measure, methods[name], folder, warming).result()
            recall = np.mean(KDTree(points).query(np.load(folder / "truth.npy"))[0] < 0.02)
            print(
                f"| {name} | {wall:.1f} | {cpu:.1f} | {peak / 1e9:.2f} | {len(points):,} | {recall:.3f} |", flush=True
            )


if __name__ == "__main__":
    main()
