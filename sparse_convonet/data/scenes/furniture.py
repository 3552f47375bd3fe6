"""Random furniture, in metres. A piece stands on z = 0, centred on the z axis, with its back towards +y."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from ..draws import log_uniform, pick
from .solids import Shape, block, bounds, join, moved, part, rod

ROUND = 9.0  # a radius that is clipped to the largest that fits


def legs(rng: Generator, width: float, depth: float, height: float) -> Shape:
    """Whatever holds up a top or a seat: side panels, a pedestal, or four legs, perhaps with stretchers."""
    style, thickness, corner = rng.random(), log_uniform(rng, 0.018, 0.08), pick(rng, [0, ROUND])
    x, y = (width - thickness) / 2 * rng.uniform(0.8, 1), (depth - thickness) / 2 * rng.uniform(0.8, 1)
    if style < 0.15:
        return join(*(part((side, 0, height / 2), (thickness, depth, height)) for side in (-x, x)))
    if style < 0.3:
        angles = np.linspace(0, 2 * np.pi, rng.integers(3, 6), endpoint=False)
        star = [rod((0, 0, 0.1), (x * np.cos(a), y * np.sin(a), 0.02), thickness, corner=corner) for a in angles]
        foot = star if rng.random() < 0.6 else [part((0, 0, 0.015), (1.5 * x, 1.5 * y, 0.03), ROUND)]
        return join(rod((0, 0, 0.02), (0, 0, height), 1.6 * thickness, corner=ROUND), *foot)
    ring = np.array([(x, y, 0), (-x, y, 0), (-x, -y, 0), (x, -y, 0)])
    splay, up = pick(rng, [1, rng.uniform(1, 1.25)]), np.array([0, 0, height])
    parts = [rod(splay * top, top + up, thickness, corner=corner) for top in ring]
    if rng.random() < 0.4:
        ring = ring + up * rng.uniform(0.05, 0.9)
        parts += [rod(ring[i - 1], ring[i], 0.8 * thickness, corner=corner) for i in range(0, 4, rng.integers(1, 3))]
    return join(*parts)


def trinket(rng: Generator, size: float) -> Shape:
    """A box, book, bottle, bowl or ball."""
    extent = size * rng.uniform(0.2, 1, 3)
    if rng.random() < 0.4:
        return part((0, 0, extent[2] / 2), extent, bevel=pick(rng, [0, 0.01, ROUND]))
    extent[1] = extent[0]
    wall, taper = pick(rng, [0, rng.uniform(0.01, 0.03)]), rng.uniform(-0.5, 0.5) * min(extent[0] / extent[2], 1)
    body = part((0, 0, extent[2] / 2), extent, pick(rng, [0.01, ROUND, ROUND]), size * rng.random() ** 3, wall, taper)
    neck = rod((0, 0, 0), (0, 0, 1.4 * extent[2]), extent[0] / 3, corner=ROUND)
    return join(body, neck) if rng.random() < 0.3 else body


def clutter(rng: Generator, width: float, depth: float, height: float, most: int, size: float = 0.35) -> list[Shape]:
    spots = rng.uniform(-0.4, 0.4, (rng.integers(most + 1), 2)) * (width, depth)
    return [moved(trinket(rng, size * rng.uniform(0.4, 1)), (x, y, height), rng.uniform(0, 7)) for x, y in spots]


def screen(rng: Generator) -> Shape:
    width, thickness, lift = rng.uniform(0.35, 1.1), log_uniform(rng, 0.015, 0.07), rng.uniform(0.05, 0.2)
    panel = part((0, 0, lift + 0.3 * width), (width, thickness, 0.6 * width))
    return join(panel, rod((0, 0.03, 0), (0, 0.03, lift + 0.1), 0.05), part((0, 0, 0.01), (0.25, 0.18, 0.02), 0.05))


def table(rng: Generator) -> Shape:
    width, depth, height = rng.uniform((0.4, 0.4, 0.35), (2.0, 1.1, 1.0))
    board, corner = log_uniform(rng, 0.012, 0.08), pick(rng, [0, 0, 0.05, ROUND])
    inset = 0.72 if corner == ROUND else 1
    parts = [
        part((0, 0, height - board / 2), (width, depth, board), corner),
        legs(rng, inset * width, inset * depth, height - board),
    ]
    if rng.random() < 0.4:  # an apron or a lower shelf
        level, thickness = (height - 0.06, 0.1) if rng.random() < 0.5 else (height / 3, board)
        parts.append(part((0, 0, level), (0.85 * inset * width, 0.85 * inset * depth, thickness)))
    if rng.random() < 0.2:
        parts.append(moved(screen(rng), (0, depth / 4, height)))
    return join(*parts, *clutter(rng, width, depth, height, pick(rng, [0, 6])))


def railing(rng: Generator, width: float, height: float) -> Shape:
    """An upright frame in the xz plane, with bars or slats."""
    thickness, corner, x = log_uniform(rng, 0.018, 0.05), pick(rng, [0, ROUND]), width / 2
    posts = np.linspace(-x, x, pick(rng, [2, 2 + int(width / rng.uniform(0.07, 0.2))]))
    rails = np.linspace(height, 0, rng.integers(1, 5), endpoint=False)
    slat = (width, 0.7 * thickness, rng.uniform(thickness, 0.12))
    return join(
        *(rod((p, 0, 0), (p, 0, height), thickness, corner=corner) for p in posts),
        *(part((0, 0, z), slat) for z in rails),
    )


def chair(rng: Generator) -> Shape:
    width, depth, height, tall = rng.uniform((0.35, 0.35, 0.38, 0.25), (0.6, 0.55, 0.55, 0.65))
    width *= pick(rng, [1, 1, 1, 1, 3])  # a bench
    pad, bevel = log_uniform(rng, 0.015, 0.12), pick(rng, [0, 0.02, ROUND])
    parts = [
        part((0, 0, height), (width, depth, pad), pick(rng, [0, 0.05, 0.15]), bevel),
        legs(rng, width, depth, height),
    ]
    if rng.random() < 0.85:
        panel = part((0, 0, 0), (width, tall, pad), rng.uniform(0, 0.12), bevel)
        panel = moved(panel, (0, 0, tall / 2), pitch=np.pi / 2)
        back = panel if rng.random() < 0.5 else railing(rng, width - 0.03, tall)
        parts.append(moved(back, (0, depth / 2 - 0.02, height), pitch=-rng.uniform(0, 0.3)))
    for x in (-width / 2, width / 2) if rng.random() < 0.3 else ():
        parts.append(part((x, 0, height + 0.22), (0.05, depth, 0.03), bevel=bevel))
        parts.append(rod((x, -depth / 3, height), (x, -depth / 3, height + 0.22), 0.03, corner=ROUND))
    return join(*parts)


def sofa(rng: Generator) -> Shape:
    seats, lift, bevel = int(rng.integers(1, 4)), pick(rng, [0, rng.uniform(0.05, 0.2)]), log_uniform(rng, 0.01, 0.12)
    seat, depth, height, arm, back = rng.uniform((0.5, 0.7, 0.28, 0.08, 0.65), (0.75, 1.0, 0.38, 0.28, 1.05))
    x, y, rest = seats * seat / 2, depth / 2, rng.uniform(0.45, back)
    parts = [
        block((-x, -y, lift), (x, y, height), bevel=bevel / 2),
        block((-x, y - 0.18, lift), (x, y, back), bevel=bevel),
    ]
    parts += [block((side * (x - 0.02), -y, lift), (side * (x + arm), y, rest), bevel=bevel) for side in (-1, 1)]
    for middle in np.linspace(seat / 2 - x, x - seat / 2, seats):
        parts.append(part((middle, -0.06, height + 0.05), (seat, depth - 0.1, 0.16), bevel=bevel))
        if rng.random() < 0.6:
            cushion = part((0, 0, 0), (seat * rng.uniform(0.6, 1), 0.42, 0.16), 0.08, ROUND)
            parts.append(moved(cushion, (middle, y - 0.28, height + 0.3), rng.normal(0, 0.15), rng.uniform(0.9, 1.5)))
    return join(*parts, *([legs(rng, 2 * x, depth, lift + 0.02)] if lift else []))


def bed(rng: Generator) -> Shape:
    width, length, lift, tall = rng.uniform((0.7, 1.4, 0.02, 0.6), (1.9, 2.1, 0.3, 1.2))
    parts = [legs(rng, width, length, lift), part((0, 0, lift + 0.07), (width, length, 0.14))]
    parts.append(part((0, 0, lift + 0.22), (width - 0.04, length - 0.04, 0.22), bevel=rng.uniform(0.02, 0.1)))
    for x in rng.uniform(-0.3, 0.3, rng.integers(3)) * width:
        pillow = part((0, 0, 0), (0.55, 0.38, 0.15), 0.1, ROUND)
        parts.append(moved(pillow, (x, length / 2 - 0.3, lift + 0.37), *rng.normal(0, 0.2, 2)))
    for y, height in [(length / 2, tall), (-length / 2, 0.7 * tall)][: rng.integers(3)]:
        board = railing(rng, width, height) if rng.random() < 0.5 else part((0, 0, height / 2), (width, 0.04, height))
        parts.append(moved(board, (0, y, 0)))
    return join(*parts)


def shelves(rng: Generator) -> Shape:
    width, depth, height = rng.uniform((0.4, 0.2, 0.5), (1.8, 0.55, 2.2))
    board, levels = log_uniform(rng, 0.014, 0.045), np.linspace(0.05, height, 2 + int(height / rng.uniform(0.3, 0.6)))
    parts = [part((0, 0, z), (width, depth, board)) for z in levels]
    if rng.random() < 0.25:
        parts.append(legs(rng, width, depth, height))
    else:
        parts += [
            part((x, 0, height / 2), (board, depth, height))
            for x in np.linspace(-width / 2, width / 2, rng.integers(2, 5))
        ]
        parts += [part((0, depth / 2, height / 2), (width, board, height))] * (rng.random() < 0.7)
    for z in levels[rng.random(len(levels)) < rng.random()]:
        parts += clutter(rng, width, depth / 3, z, pick(rng, [5, 10]), size=0.28)
    return join(*parts)


def cabinet(rng: Generator) -> Shape:
    width, depth, height = rng.uniform((0.3, 0.3, 0.35), (1.8, 0.7, pick(rng, [1.0, 2.2])))
    lift, relief, lip = pick(rng, [0, rng.uniform(0.04, 0.2)]), rng.uniform(0.005, 0.03), pick(rng, [0, 0.05])
    parts = [block((-width / 2, -depth / 2, lift), (width / 2, depth / 2, height), bevel=pick(rng, [0, 0, 0.03]))]
    parts.append(part((0, 0, height), (width + lip, depth + lip, 0.03)))
    if lift:
        parts.append(legs(rng, width, depth, lift))
    columns, rows = rng.integers(1, 4, 2)
    front = (width / columns - 0.03, 2 * relief, (height - lift) / rows - 0.03)
    handle = (rng.uniform(0.03, 0.2), 0.09, 0.025)
    for column, row in np.ndindex(columns, rows):
        centre = (width * ((column + 0.5) / columns - 0.5), -depth / 2, lift + (height - lift) * (row + 0.5) / rows)
        parts += [part(centre, front), part(centre, handle, bevel=0.01)]
    return join(*parts, *clutter(rng, width, depth, height, pick(rng, [0, 4])))


def tub(rng: Generator) -> Shape:
    """Anything open at the top, from a bin to a bath."""
    size, corner = rng.uniform((0.25, 0.25, 0.2), (pick(rng, [0.6, 1.7]), 0.8, 0.8)), pick(rng, [0, 0.1, ROUND])
    bevel, wall, taper = pick(rng, [0, ROUND]), log_uniform(rng, 0.012, 0.1), -rng.uniform(0, 0.2)
    side = part((0, 0, size[2] / 2), size, corner, bevel, wall, taper)
    return join(side, part((0, 0, 0.05), size * (0.85, 0.85, 0) + (0, 0, 0.1), corner))


def lamp(rng: Generator) -> Shape:
    height, shade, tall = rng.uniform((0.4, 0.2, 0.15), (1.8, 0.5, 0.35))
    top = (*pick(rng, [0, 0.15]) * rng.normal(size=2), height)
    bevel, wall, taper = pick(rng, [0, ROUND]), pick(rng, [0, 0.012]), rng.uniform(-0.1, 0.5)
    head = part(top, (shade, shade, tall), ROUND, bevel, wall, taper)
    pole = rod((0, 0, 0), top, rng.uniform(0.018, 0.05), corner=ROUND)
    return join(head, pole, part((0, 0, 0.02), (0.28, 0.28, 0.04), ROUND, 0.01))


def plant(rng: Generator) -> Shape:
    pot, height, spread, leaf = rng.uniform((0.15, 0.4, 0.1, 0.08), (0.4, 1.6, 0.3, 0.3))
    parts = [
        part((0, 0, pot / 2), (pot, pot, pot), ROUND, taper=-0.15),
        rod((0, 0, 0), (0, 0, height), 0.025, corner=ROUND),
    ]
    for _ in range(rng.integers(5, 30)):
        tip = np.array([*rng.normal(0, spread / 1.5, 2), rng.uniform(0.6, 1.1) * height])
        parts.append(moved(part((0, 0, 0), (leaf / 2, leaf, 0.012), ROUND), tip, *rng.uniform(0, 7, 2)))
        parts += [rod((0, 0, 0.7 * tip[2]), tip, 0.012, corner=ROUND)] * (rng.random() < 0.4)
    return join(*parts)


def stairs(rng: Generator) -> Shape:
    steps, (width, rise, run) = int(rng.integers(3, 10)), rng.uniform((0.6, 0.15, 0.22), (1.1, 0.22, 0.3))
    tread = pick(rng, [0.04, ROUND])
    ys, zs = run * (np.arange(steps) - steps / 2), rise * np.arange(1, steps + 1)
    treads = [block((-width / 2, y, max(z - tread, 0)), (width / 2, y + run, z)) for y, z in zip(ys, zs, strict=True)]
    return join(*treads, rod((0, ys[0], 0), (0, ys[-1] + run, zs[-1] - 0.05), 0.1))


def sculpture(rng: Generator) -> Shape:
    """Parts stuck together at random, for all that is not in this catalogue: toys, machines, people, heaps."""
    size, soft, askew = log_uniform(rng, 0.15, 0.8), rng.random() < 0.5, rng.random() < 0.6
    parts, spot = [], np.zeros(3)
    for _ in range(rng.integers(1, 14)):
        step, kind = rng.normal(0, size / 3, 3) - 0.2 * spot, rng.random()
        if soft:
            shape = part((0, 0, 0), size * rng.uniform(0.3, 1, 3) ** (kind > 0.3), bevel=size * rng.uniform(0.1, 0.7))
        elif kind < 0.2:  # a wheel, a frame or a sheet
            sides = (size, size * rng.uniform(0.6, 1), log_uniform(rng, 0.012, 0.06))
            shape = part((0, 0, 0), sides, pick(rng, [0, ROUND]), ROUND, pick(rng, [0, sides[2]]))
        else:
            shape = trinket(rng, size)
        parts.append(moved(shape, spot, *(rng.uniform(0, 7, 2) if askew else rng.integers(4, size=2) * np.pi / 2)))
        parts += [rod(spot, spot + 2 * step, log_uniform(rng, 0.015, 0.1), corner=ROUND)] * (kind > 0.6)
        spot = spot + step
    low, high = bounds(join(*parts))
    return moved(join(*parts), (*-(low + high)[:2] / 2, -low[2] - 0.1 * size))


def heap(rng: Generator) -> Shape:
    """Bags, clothes, boxes and papers, piled up."""
    size, item = rng.uniform(0.3, (1.4, 0.8, 1.0)), log_uniform(rng, 0.12, 0.4)
    parts = []
    for height in rng.random(int(np.clip(3 * size.prod() / item**3, 5, 45))) ** 1.5:
        sides = item * rng.uniform(0.4, 1.4, 3) * (1, 1, pick(rng, [1, 0.3]))
        spot = size * (*rng.uniform(-0.5, 0.5, 2) * (1 - 0.6 * height), height * (1 - 0.2 * height))
        thing = part((0, 0, 0), sides, bevel=pick(rng, [0, 0.03, ROUND, ROUND]))
        parts.append(moved(thing, spot, rng.uniform(0, 7), rng.normal(0, 0.6)))
    low = bounds(join(*parts))[0, 2]
    return moved(join(*parts), (0, 0, -low - 0.08))


def frame(rng: Generator) -> Shape:
    """Bent tubes that carry thin sheets: a rack, a ladder, an easel, a bicycle or a designer's chair."""
    size, thickness = rng.uniform((0.35, 0.3, 0.4), (1.3, 0.7, 1.7)), log_uniform(rng, 0.012, 0.04)
    joints = rng.uniform((0.3, -0.5, 0), (0.5, 0.5, 1), (rng.integers(3, 8), 3)) * size
    joints[:2, 2] = 0
    sides = [side * joints[order] for order in [rng.permutation(len(joints))] for side in ((1, 1, 1), (-1, 1, 1))]
    parts = [rod(a, b, thickness, corner=ROUND) for side in sides for a, b in pairwise(side)]
    for left, right in zip(*sides, strict=True):
        sheet = part((0, 0, 0), (2 * left[0], rng.uniform(0.15, 0.5), log_uniform(rng, 0.004, 0.025)), 0.04)
        wheel = part((0, 0, 0), (0.5, 0.5, thickness), ROUND, ROUND, thickness)
        kind = rng.random() if left[2] > 0.3 else 0
        if kind < 0.55:
            parts.append(rod(left, right, thickness, corner=ROUND))
        elif kind < 0.9:
            parts.append(moved(sheet, (left + right) / 2, pitch=pick(rng, [0, 0, rng.uniform(0, 3)])))
        else:
            parts.append(moved(wheel, left, np.pi / 2, np.pi / 2))
    return join(*parts)


CATALOGUE: dict[Callable[[Generator], Shape], float] = {
    chair: 4, table: 3, cabinet: 3, sculpture: 4, shelves: 2, sofa: 2, bed: 1, tub: 1, lamp: 1, plant: 1, stairs: 0.3,
    heap: 1.5, frame: 2,
}  # fmt: skip


def random_piece(rng: Generator) -> Shape:
    odds = np.array(list(CATALOGUE.values()))
    return list(CATALOGUE)[rng.choice(len(odds), p=odds / odds.sum())](rng)
