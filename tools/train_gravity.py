"""Train the small network that finds a scan's up direction, on generated scans: python tools/train_gravity.py"""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from sparse_convonet.data import catalogue, depth_camera, generate_room
from sparse_convonet.data.scenes.furniture import log_uniform
from sparse_convonet.data.scenes.objects import lone_object, sheet
from sparse_convonet.data.scenes.outdoors import street, terrain
from sparse_convonet.preprocess import Patches, gravity
from sparse_convonet.preprocess.alignment import find_axes

SCANS, HELD_OUT, VIEWS = 3300, 300, 3
STEPS, BATCH, STORED, DRAWN = 12_000, 32, 256, 80  # the last two count a view's patches
WIDTH = 48
FOOTINGS = {street: gravity.GROUND, terrain: gravity.GROUND, lone_object: gravity.NOTHING, sheet: gravity.NOTHING}

Described = tuple[
    Patches, np.ndarray, np.ndarray, int
]  # with the patches' normals, their ways to the sensor, a footing


def surveyed(seed: int) -> Described:
    """A third more of the scans are a depth camera's, whose narrow view says least about a room."""
    rng = np.random.default_rng(seed)
    make, scanner = catalogue.choose_kind(rng)
    if seed % 3 == 0:
        make, scanner = generate_room, depth_camera
    scan = catalogue.scan_a(rng, make, scanner, int(log_uniform(rng, 10_000, 40_000)), None)[1]
    patches = Patches.of(scan.points.astype(float), np.arange(len(scan)))
    probes = scan[np.arange(len(patches.centres))]
    return patches, probes.normals, probes.directions, FOOTINGS.get(make, gravity.FLOOR)


def view(rng: Generator, scan: Described, cropped: bool) -> tuple[Tensor, int, int]:
    """(6, STORED, F) features of a scan or a fragment of it, the number of the way that is up, and its footing."""
    patches, normals, rays, footing = scan
    detail = patches.spreads[:, 0] / patches.spreads[:, 2] + 1e-9  # people aim at things, and not at bare walls
    subject = rng.choice(patches.centres, p=detail / detail.sum())
    distances = np.linalg.norm((patches.centres - subject) * rng.uniform(0.4, 1, 3), axis=1)
    rows = distances <= np.quantile(
        distances, min(rng.uniform(0.25, 1.3), 1) if cropped and footing == gravity.FLOOR else 1
    )
    part = replace(
        patches, **{name: getattr(patches, name)[rows] for name in ("centres", "normals", "radii", "spreads")}
    )
    directions, axes = (0 * rays, rays, normals)[rng.choice(3, p=[0.5, 0.35, 0.15])][rows], find_axes(part)
    features = gravity.describe(part, axes, directions)[:, rng.choice(gravity.PATCHES, STORED, replace=False)]
    rises = np.append(axes[2], -axes[2])
    return torch.from_numpy(features).half(), int(rises.argmax()), footing if rises.max() > 0.94 else gravity.NOTHING


def views(scans: list[Described], count: int) -> list[Tensor]:
    rng = np.random.default_rng(0)
    return torch.utils.data.default_collate([view(rng, scan, number > 0) for scan in scans for number in range(count)])


def train(features: Tensor, ups: Tensor, footings: Tensor) -> dict[str, Tensor]:
    torch.manual_seed(0)
    sizes = (features.shape[-1], WIDTH, WIDTH, WIDTH, 4)
    layers = nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))
    optimizer = torch.optim.AdamW(layers.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, STEPS, pct_start=0.1)
    for rows in torch.randint(len(ups), (STEPS, BATCH)):
        first = int(torch.randint(STORED - DRAWN + 1, ()))
        ratings = gravity.rate(dict(layers.named_parameters()), features[rows, :, first : first + DRAWN].float())
        odds = torch.eye(6)[ups[rows]].where(footings[rows, None] != gravity.NOTHING, 1 / 6)
        loss = cross_entropy(ratings[..., 0], odds, label_smoothing=0.01)
        optimizer.zero_grad()
        (loss + 0.5 * cross_entropy(ratings[..., 1:].mean(1), footings[rows])).backward()
        optimizer.step()
        schedule.step()
    return layers.state_dict()


if __name__ == "__main__":
    scans = [surveyed(seed) for seed in range(SCANS)]
    save_file(weights := train(*views(scans[HELD_OUT:], VIEWS)), gravity.WEIGHTS)
    features, ups, footings = views(scans[:HELD_OUT], 1)
    right = gravity.rate(weights, features.float())[..., 0].argmax(1) == ups
    print(f"right for {right[footings != gravity.NOTHING].float().mean():.1%} of the held-out scans that have an up")
