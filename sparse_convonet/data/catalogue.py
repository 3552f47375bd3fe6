"""Which scenes there are, how often each is drawn, and what scans it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from .draws import log_uniform, pick
from .scenes.interiors import corridor, empty_room, machine_hall, tunnel
from .scenes.meshes import MeshLibrary
from .scenes.objects import lone_object, sheet, table_top
from .scenes.outdoors import street, terrain
from .scenes.rooms import Room, generate_room
from .scenes.solids import Scene, roughened
from .sensors.faults import FEWEST, with_faults
from .sensors.fused import handheld, meshed
from .sensors.range_sensors import depth_camera, line_scanner, phone, spinning_lidar, tripod
from .sensors.scan import Scan

Maker = Callable[[Generator, MeshLibrary | None], Room]
Scanner = Callable[[Generator, Room, int], Scan]

INDOORS: dict[Scanner, float] = {handheld: 3, meshed: 1.5, tripod: 2, depth_camera: 3, phone: 1, spinning_lidar: 0.4}
KINDS: dict[Maker, tuple[float, dict[Scanner, float]]] = {
    generate_room: (48, INDOORS),
    empty_room: (8, INDOORS | {meshed: 8}),
    corridor: (3, INDOORS | {spinning_lidar: 3}),
    tunnel: (2, {handheld: 2, meshed: 1, tripod: 1, spinning_lidar: 1}),
    machine_hall: (5, INDOORS | {tripod: 8}),
    lone_object: (16, {handheld: 2, meshed: 4, depth_camera: 1, line_scanner: 0.5}),
    table_top: (8, {handheld: 1, meshed: 1, depth_camera: 3, phone: 2, line_scanner: 0.3}),
    sheet: (3, {meshed: 2, line_scanner: 3, depth_camera: 1}),
    street: (13, {spinning_lidar: 5, tripod: 3, handheld: 0.7, line_scanner: 0.7}),
    terrain: (6, {line_scanner: 5, spinning_lidar: 1, tripod: 1}),
}


def scan_something(rng: Generator, rays: int, meshes: MeshLibrary | None = None) -> tuple[Room, Scan]:
    """A random scene and a scan of it, with up to so many rays."""
    return scan_a(rng, *choose_kind(rng), rays, meshes)


def choose_kind(rng: Generator) -> tuple[Maker, Scanner]:
    make = _choose(rng, {make: odds for make, (odds, _) in KINDS.items()})
    return make, _choose(rng, KINDS[make][1])


def scan_a(rng: Generator, make: Maker, scanner: Scanner, rays: int, meshes: MeshLibrary | None) -> tuple[Room, Scan]:
    while True:
        room = make(rng, meshes)
        if make in (generate_room, machine_hall, table_top) and rng.random() < 0.4:
            room = _worn(rng, room)
        if len(room.viewpoints) < 10:
            continue
        # Objects get as many points as rooms do, or size alone would say which side is air.
        fewest = rays / (pick(rng, [6, 6, 60]) if make is lone_object else 60)
        scan = scanner(rng, room, int(log_uniform(rng, min(max(fewest, 10_000), rays), rays)))
        if scanner in (handheld, meshed):  # thinning makes an even cloud a random one
            scan = scan[np.arange(int(len(scan) * pick(rng, [1, rng.uniform(0.25, 1)])))]
        if len(scan) >= min(FEWEST, rays // 10):
            return room, with_faults(rng, room, scan)


def _worn(rng: Generator, room: Room) -> Room:
    """Real walls bow, and cloth, foliage and earlier reconstructions crumple."""
    share, shapes = rng.uniform(0.2, 0.8), []
    for shape in room.scene.shapes:
        length = room.scale * log_uniform(rng, 0.02, 0.5)
        slope = min(log_uniform(rng, 0.002, 0.025) * room.scale / length, 0.5)
        shapes.append(roughened(shape, slope, length, pick(rng, [0, 0.35])) if rng.random() < share else shape)
    scene = Scene(shapes, room.scene.grids)
    return replace(room, scene=scene, viewpoints=room.viewpoints[scene.occupancy(room.viewpoints, 0.02) < 0.02])


def _choose(rng: Generator, odds: dict) -> Callable:
    weights = np.array(list(odds.values()), float)
    return list(odds)[rng.choice(len(odds), p=weights / weights.sum())]
