"""The table of costs in docs/solids.md, on the generated scans of speed.py.

python benchmarks/solids.py [--rooms 1 8] [--faces 20000] [--max-memory 3e9]
"""

import argparse
import time

import torch
from speed import building, table

from sparse_convonet.meshing import Finish, simplify
from sparse_convonet.reconstruction import encode_scan


def timed(function, *arguments):
    """The result, and its CPU seconds."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


@torch.no_grad()
def surface(points, watertight, budget):
    return encode_scan(points, max_memory=budget, watertight=watertight).surface(Finish(watertight))


def costs(rooms, faces, budget):
    points = building(rooms)[0]
    sheet, base = timed(surface, points, False, budget)
    solid, closing = timed(surface, points, True, budget)
    fewer = [timed(simplify, each, max(faces, int(faces * rooms)))[1] for each in (sheet, solid)]
    seconds = " | ".join(f"{each:.1f}" for each in (base, closing - base, *fewer))
    return f"| {len(points):,} | {len(sheet.faces):,} | {len(solid.faces):,} | {seconds} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rooms", type=float, nargs="+", default=[1, 8])
    parser.add_argument("--faces", type=int, default=20_000, help="for each room")
    parser.add_argument("--max-memory", type=float, default=3e9, help="in bytes")
    options = parser.parse_args()
    costs(0.1, options.faces, None)  # loads the kernels
    times = "Open surface, s", "`--watertight` adds, s", "`--faces` adds, s", "`--faces` adds to a watertight mesh, s"
    table("Points", "Faces, open", "Faces, watertight", *times)
    for rooms in options.rooms:
        print(costs(rooms, options.faces, int(options.max_memory)), flush=True)
