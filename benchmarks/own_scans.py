"""Fine-tune the shipped weights on a sensor that they never saw, with and without true meshes, and score other rooms.

python benchmarks/own_scans.py [--minutes 10] [--folder KEPT] [--only pairs scans]

The sensor counts photons: its ranges have a long-tailed jitter, and fall into bins several centimetres deep.
"""

import argparse
import tempfile
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from trimesh import Trimesh

import sparse_convonet as scn
from sparse_convonet.data import generate_room
from sparse_convonet.data.sensors.scan import Rig, lengths, trace, unit
from sparse_convonet.mapping.nearest import TriangleTree
from sparse_convonet.meshing import extract_surface
from sparse_convonet.training import Config, train

STATIONS, RAYS, JITTER, BIN = 8, 120_000, 0.012, 0.05
CELL, LOST = 0.02, 0.1  # of the true meshes, and the greatest error that counts
TRAINING, TESTING = 8, 4


def scans():
    """Rooms, what the sensor truly hit, and what it measured."""
    for number in count():
        rng = np.random.default_rng([1, 2, number])
        room = generate_room(rng)
        if room.size[:2].prod() < 30 and len(room.viewpoints) >= STATIONS:
            rig, rays = Rig(room.viewpoints[:STATIONS]), unit(rng.normal(size=(RAYS, 3)))
            scan, rows = trace(room.scene, rig, rng.integers(STATIONS, size=RAYS), rays)
            eyes = rig.eyes[scan.views]
            ranges = lengths(scan.surface - eyes) + JITTER * rng.standard_t(1.5, len(scan)).clip(-30, 30)
            yield room, scan.surface, eyes + rays[rows] * BIN * np.rint(ranges / BIN)[:, None]


def true_mesh(room, hits):
    def logits(xyz):
        solid = torch.from_numpy(room.scene.occupancy(CELL * xyz.numpy(), CELL / 4))
        return torch.stack([solid.logit(1e-6), torch.ones_like(solid)], dim=1)

    surface = extract_surface(logits, torch.from_numpy(hits) / CELL, levels=0, refinements=0)
    return Trimesh(CELL * surface.vertices.numpy(), surface.faces.numpy(), process=False)


def mean_distance(points, mesh):
    rows, weights = TriangleTree.of(mesh.vertices.astype("f4"), np.asarray(mesh.faces)).nearest(points.astype("f4"))
    return lengths(points - (weights[:, None] @ mesh.triangles[rows])[:, 0]).clip(max=LOST).mean()


def chamfer(model, tests):
    errors = []
    for hits, points, truth in tests:
        mesh = scn.reconstruct(points, model)
        errors += [mean_distance(hits, mesh), mean_distance(mesh.sample(100_000, seed=0), truth)]
    return np.mean(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--folder", type=Path, help="keeps the scans and the runs")
    parser.add_argument("--only", nargs="*", choices=("pairs", "scans"), default=("pairs", "scans"))
    args, made = parser.parse_args(), scans()
    tests = [(hits, points, true_mesh(room, hits)) for room, hits, points in islice(made, TESTING)]
    print("| Weights | Chamfer distance on other rooms, mm |\n| --- | --- |")
    print(f"| shipped | {1000 * chamfer(scn.load_model(), tests):.2f} |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(args.folder or scratch)
        for number, (room, hits, points) in enumerate(islice(made, TRAINING)):
            for kind in args.only:
                (folder / kind).mkdir(parents=True, exist_ok=True)
                np.save(folder / kind / f"{number}.npy", points)
            if "pairs" in args.only:
                scn.write_mesh(true_mesh(room, hits), folder / f"pairs/{number}.truth.ply")
        for kind in args.only:
            config = Config.load("fine_tune", [f"data.scans={folder / kind}", f"training.minutes={args.minutes}"])
            model = scn.load_model(train(config, folder / f"run_{kind}"))
            print(f"| fine-tuned on {kind} | {1000 * chamfer(model, tests):.2f} |", flush=True)


if __name__ == "__main__":
    main()
