"""What colours and a texture cost beside the reconstruction, and how near the texture comes to the full mesh.

python benchmarks/colour.py SCAN [--faces 20000] [--no-photos]
python benchmarks/colour.py RECORDING --steps

SCAN is a file, a recording, or a number of simulated rooms. One without colours is painted in squares, with noise.
Times are CPU seconds, once the kernels are loaded.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from scipy.spatial import KDTree
from speed import building

import sparse_convonet as scn
from sparse_convonet import preview
from sparse_convonet.reconstruction import colouring


def painted(cloud):
    rng, squares = np.random.default_rng(0), np.floor(cloud.points / 0.37 + 0.13).astype(int) @ [7919, 104729, 1299709]
    colours = rng.integers(40, 220, (64, 3))[squares % 61] + 20 * np.sin(cloud.points @ [31, 23, 17])[:, None]
    return replace(cloud, colours=(colours + rng.normal(0, 10, colours.shape)).clip(0, 255).astype(np.uint8))


def tsdf(photos):
    """Open3D's fusion at 1 cm, of the frames that have a photo."""
    import open3d as o3d

    names, kinds = ("tsdf", "weight", "color"), (o3d.core.float32,) * 3
    grid = o3d.t.geometry.VoxelBlockGrid(names, kinds, (1, 1, 3), 0.01, 8, 50_000)
    for photo in photos:
        view = photo.decode()
        picture = np.array(Image.fromarray(view.picture).resize(view.depths.shape[::-1]), np.float32) / 255
        depths, picture = o3d.t.geometry.Image(view.depths), o3d.t.geometry.Image(picture)
        camera = [o3d.core.Tensor(matrix, o3d.core.float64) for matrix in (view.intrinsics, np.linalg.inv(photo.pose))]
        settings = {"depth_scale": 1.0, "depth_max": 5.0, "trunc_voxel_multiplier": 4.0}
        blocks = grid.compute_unique_block_coordinates(depths, *camera, **settings)
        grid.integrate(blocks, depths, picture, *camera, **settings)
    mesh = grid.extract_triangle_mesh(weight_threshold=0.5).to_legacy()  # all that any frame saw, as in ours
    return trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False), 255 * np.asarray(mesh.vertex_colors)


def print_steps(cloud):
    mesh = scn.reconstruct(cloud)
    methods = {
        "ours": (mesh, mesh.visual.vertex_colors[:, :3]),
        "nearest point": (mesh, cloud.colours[KDTree(cloud.points).query(mesh.vertices)[1]]),
        "TSDF fusion": tsdf(cloud.photos),
    }
    for name, (mesh, colours) in methods.items():
        step, edge = abs(np.diff(colours[mesh.edges].astype(float), axis=1)).mean(), mesh.edges_unique_length.mean()
        print(f"{name}: {step:.1f} levels along an edge of {1000 * edge:.1f} mm")


def timed(name, step):
    start, result = time.process_time(), step()
    print(f"{name}: {time.process_time() - start:.1f} s")
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scan")
    parser.add_argument("--faces", type=int)
    parser.add_argument("--no-photos", action="store_true")
    parser.add_argument("--steps", action="store_true", help="compare the colours' noise with Open3D's TSDF fusion")
    args = parser.parse_args()
    if args.steps:
        return print_steps(scn.read_cloud(args.scan))
    scn.reconstruct(painted(scn.Cloud(building(0.05)[0])), texture=True)
    cloud = scn.Cloud(building(int(args.scan))[0]) if args.scan.isdigit() else scn.read_cloud(args.scan)
    cloud = painted(cloud) if cloud.colours is None else replace(cloud, photos=() if args.no_photos else cloud.photos)
    bare = replace(cloud, colours=None)
    full = timed("reconstruction", lambda: scn.reconstruct(bare))
    timed("vertex colours", lambda: colouring.coloured(full, full, cloud))

    faces = args.faces or colouring.faces_for_texture(len(full.faces))
    simple = timed("reconstruction and simplifying", lambda: scn.reconstruct(bare, faces=faces))
    mesh = timed("texture", lambda: colouring.textured(simple, full, cloud))
    with tempfile.TemporaryDirectory() as folder:
        scn.write_mesh(mesh, path := Path(folder) / "mesh.glb")
        size, mesh.visual.material = path.stat().st_size, trimesh.load_mesh(path).visual.material  # as JPEG left it
    camera = preview.Camera.framing(full)
    pictures = np.array([preview.render(shown, camera) for shown in (full, mesh)], float)
    errors = np.diff(pictures, axis=0)[0] ** 2
    whole, covered = (10 * np.log10(255**2 / part.mean()) for part in (errors, errors[(pictures < 255).any((0, 3))]))
    print(f"{len(mesh.faces):,} of {len(full.faces):,} faces, {size / 1e6:.1f} MB")
    print(f"PSNR: {whole:.1f} dB, and {covered:.1f} dB without the background")


if __name__ == "__main__":
    main()
