"""Posed depth frames as one cloud: which to decode, and in what order."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from ...budget import reserve
from ...fusion.surfel_map import SurfelMap
from ...fusion.surfels import MATCH
from ...fusion.view import View
from ...geometry import Up
from ..cloud import Cloud
from ..contents import Contents
from .frame import Frame
from .poses import is_rigid
from .tally import Tally

STEP, TURN = 0.04, np.radians(4)  # how far the camera must move or turn for a frame to add something
PAUSE = 10  # of a camera that rests, one frame in so many is used
AHEAD = 2  # frames that are decoded, each on a thread, while one is fused
log = logging.getLogger(__name__)


def fuse(frames: Iterable[Frame], up: Up | None = None) -> Contents:
    tally = Tally()
    surface = _integrate(list(_keyframes(frames, tally)), tally)
    tally.check()
    tally.contradictory = surface.is_contradictory()
    return Contents(Cloud(**surface.fused()._asdict(), up=up), tally=tally)


def _integrate(chosen: Sequence[Frame], tally: Tally) -> SurfelMap:
    """Every frame sees every surfel: the older ones as it adds its own, and the newer ones in a second pass."""
    surface = SurfelMap(np.array([frame.pose for frame in chosen], float).reshape(-1, 4, 4))
    for number, view in enumerate(_decoded(chosen, coloured=True)):
        log.info(f"fusing frame {number + 1:,} of {len(chosen):,}")
        if view:
            surface.add(number, view)
        else:
            tally.no_depth += 1
    for number, view in enumerate(_decoded(chosen[:-1], coloured=False)):
        log.info(f"carving with frame {number + 1:,} of {len(chosen):,}")
        if view:
            surface.revisit(number, view)
    return surface


def _keyframes(frames: Iterable[Frame], tally: Tally) -> Iterator[Frame]:
    """Phones save a picture with only some frames, so the first after a keyframe that has none is one too."""
    last, waited, coloured = np.full((4, 4), np.inf), 0, False
    for frame in frames:
        tally.frames += 1
        if not is_rigid(frame.pose):
            tally.no_pose += 1
        elif frame.depth is None:
            tally.no_depth += 1
        else:
            change, waited = frame.pose - last, waited + 1
            moved = np.linalg.norm(change[:3, 3]) > STEP or abs(change[:3, :3]).max() > TURN
            if moved or waited >= PAUSE or (frame.colour and not coloured):
                last, waited, coloured = frame.pose, 0, bool(frame.colour)
                yield frame


def _decoded(frames: Sequence[Frame], coloured: bool) -> Iterator[View | None]:
    with ThreadPoolExecutor(AHEAD) as pool:
        jobs = (pool.submit(frame.decode, coloured) for frame in frames)
        waiting = deque(islice(jobs, AHEAD))
        while waiting:
            view = waiting.popleft().result()
            reserve(view.depths.size * (16 * AHEAD + MATCH.itemsize) if view else 0, "reading its frames")
            waiting.extend(islice(jobs, 1))
            yield view
