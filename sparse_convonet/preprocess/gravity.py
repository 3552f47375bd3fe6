"""Which way is up. Few files say, but a scene shows it: things stand on a floor, between upright walls.

A small PointNet rates the six directions along a scan's own axes, and the plane of the floor makes the best one exact.
tools/train_gravity.py trains it on generated scans.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from scipy.spatial import KDTree
from scipy.special import softmax

from ..geometry import bulk
from .patches import Patches

WEIGHTS = Path(__file__).with_name("gravity.safetensors")
PATCHES, NEIGHBOURS, COLUMNS = 1000, (8, 40), 12
OUTER = 0.25  # the weight of surface on the scan's bounding box, which says less than what stands inside
FLOOR, GROUND, NOTHING = range(3)  # what a scan stands on: ground may slope, and a lone object or sheet shows no up
SURE = 0.8  # that it shows nothing, before it is left as it lies
LEVEL, SLOPE = np.cos(np.radians([1, 20]))  # a floor, or ground without walls, that tilts less is left as it lies
HABITS = (  # where files have up: a direction, its log odds, and by how much each coordinate strays
    ((0, 0, 1), 6.0, (0.03, 0.03, 1)),
    ((0, 1, 0), 5.5, (0.03, 1, 0.03)),
    ((0, 0, 1), 2.5, (0.2, 0.2, 1)),  # a LiDAR's own frame
    ((0, -0.95, -0.3), 2.0, (0.15, 0.5, 0.35)),  # a camera's, which looks down more often than it rolls
)
AHEAD = 2.0  # more log odds for the last, if the scan lies in front of that camera


def estimate_up(patches: Patches, axes: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """A (3,) unit vector, from a scan's (3, 3) axes and its patches' (P, 3) unit directions into the air, or zeros."""
    ratings = rate(_weights(), describe(patches, axes, directions))
    ways, footing = np.vstack([axes.T, -axes.T]), softmax(ratings[:, 1:].mean(0))
    if footing[NOTHING] > SURE:
        return np.eye(3)[2]

    def settled(up: np.ndarray) -> np.ndarray:
        """The file's own axis, if only the slope of open ground or a trifle lies between them."""
        axis = np.rint(up) + 0.0
        open_ground = footing[FLOOR] < 0.5 and max(up[1:]) > SLOPE
        slopes = open_ground and _plumb(patches, up) < 1.3 * _plumb(patches, axis) + 0.02
        return axis if slopes or abs(up).max() > LEVEL else up

    odds = ratings[:, 0] + _habit(patches, np.array([settled(way) for way in ways]))
    return settled(_floor_normal(patches, ways[odds.argmax()]))


def describe(patches: Patches, axes: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(6, PATCHES, F) features of patches, if up were along each axis, and then against each."""
    areas, centres = patches.areas * bulk(patches.centres), patches.centres @ axes
    low, high = np.quantile(centres[_spread(areas)], [0.005, 0.995], axis=0)
    outer = (np.minimum(centres - low, high - centres) < 0.02 * np.linalg.norm(high - low)).any(1)
    rows, repeats = np.unique(_spread(areas * np.where(outer, OUTER, 1)), return_inverse=True)
    places, normals, directions = centres[rows], patches.normals[rows] @ axes, directions[rows] @ axes
    size = np.linalg.norm(high - low) / 2 or 1
    places, half = (places.clip(low, high) - (low + high) / 2) / size, (high - low) / 2 / size + 1e-3
    facing, margins = normals**2, np.tanh(10 * (half - abs(places)))

    def towards(vectors: np.ndarray) -> np.ndarray:
        """The normals, each times its product with a vector, so that their signs drop out."""
        return normals * (normals * vectors).sum(1, keepdims=True)

    # Each is (P, 3), with a column for each axis. The odd ones change sign with it, and each pair changes places.
    even = [facing, facing**8, np.exp(-50 * facing), half, *_across(half), *_across(margins)]
    even += [facing.max(1, keepdims=True) ** 8, directions.any(1, keepdims=True)]
    even.append((patches.spreads[rows, :1] / (patches.spreads[rows, 2:] + 1e-30)) ** 0.5)
    odd = [places / half, np.tanh(5 * towards(places)), np.tanh(5 * towards(directions)) * facing, directions]
    nearest = KDTree(places).query(places, NEIGHBOURS[-1])[1].clip(max=len(places) - 1)
    for count in NEIGHBOURS:
        offsets, theirs = places[nearest[:, :count]] - places[:, None], facing[nearest[:, :count]]
        offsets /= np.sqrt(np.einsum("pni,pni->p", offsets, offsets) / count)[:, None, None] + 1e-9
        shift = np.einsum("pni->pi", offsets) / count
        even += [np.einsum("pni->pi", theirs) / count, np.einsum("pni,pni->pi", offsets, offsets) / count]
        odd += [2 * shift, 4 * towards(shift), 4 * np.einsum("pni,pni->pi", offsets, theirs) / count]
    bottoms, tops = _columns(places, half)
    gaps = [(places + half, half - places), (places - bottoms, tops - places), (bottoms + half, half - tops)]
    pairs = [(np.tanh(gain * below), np.tanh(gain * above)) for below, above in gaps for gain in (2, 20)]

    along = [*even, *odd, *(side for pair in pairs for side in pair)]
    against = [*even, *(-column for column in odd), *(side for pair in pairs for side in pair[::-1])]
    features = np.array([np.broadcast_arrays(*columns) for columns in (along, against)], np.float32)
    return features.transpose(0, 3, 2, 1).reshape(6, len(places), -1)[:, repeats]


def rate(weights: Mapping[str, Any], features: Any) -> Any:
    """(..., 4) logits from (..., P, F) features, as arrays or tensors: for being up, and for each footing."""

    def layer(number: int, x: Any) -> Any:
        return x @ weights[f"{number}.weight"].T + weights[f"{number}.bias"]

    pooled = layer(1, layer(0, features).clip(0)).clip(0).mean(-2)
    return layer(3, layer(2, (pooled + 0.003) ** 0.5).clip(0))


@cache
def _weights() -> dict[str, np.ndarray]:
    return load_file(WEIGHTS)


def _spread(weights: np.ndarray) -> np.ndarray:
    """(PATCHES,) rows, each as often as its weight asks."""
    return np.searchsorted(weights.cumsum(), (np.arange(PATCHES) + 0.5) / PATCHES * weights.sum())


def _across(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of three columns, the lesser and the greater of the other two."""
    others = np.roll(values, 1, -1), np.roll(values, 2, -1)
    return np.minimum(*others), np.maximum(*others)


def _columns(places: np.ndarray, half: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(P, 3) each: the least and greatest coordinate in the column along that axis in which a place lies."""
    cells = ((places + half) * COLUMNS / 2).astype(int)
    columns = np.roll(cells, 1, 1) * 3 * (COLUMNS + 1) + np.roll(cells, 2, 1) * 3 + np.arange(3)
    bottoms, tops = np.full(columns.max() + 1, np.inf), np.full(columns.max() + 1, -np.inf)
    np.minimum.at(bottoms, columns.ravel(), places.ravel())
    np.maximum.at(tops, columns.ravel(), places.ravel())
    return bottoms[columns], tops[columns]


def _habit(patches: Patches, ways: np.ndarray) -> np.ndarray:
    """(W,) log odds that a scan's file has up along each of (W, 3) unit vectors."""
    odds = np.array([peak - (((ways - usual) / strays) ** 2).sum(1) / 2 for usual, peak, strays in HABITS])
    odds[-1] += AHEAD * (np.mean(patches.centres[:, 2] > abs(patches.centres[:, :2]).max(1) / 3) > 0.95)
    return odds.max(0).clip(0)


def _plumb(patches: Patches, up: np.ndarray) -> float:
    """The share of the surface that is within about two degrees of upright."""
    return float(np.average(np.exp(-((patches.normals @ up / 0.035) ** 2)), weights=patches.areas))


def _floor_normal(patches: Patches, up: np.ndarray) -> np.ndarray:
    """That of the lowest large plane which is about level. Without one, `up` stays."""
    near = bulk(patches.centres)
    places, normals, weights = patches.centres[near], patches.normals[near], np.sqrt(patches.areas[near])
    places, weights = places - np.median(places, axis=0), weights / weights.sum()
    places /= np.quantile(np.linalg.norm(places, axis=1), 0.9) or 1
    weights = weights * (abs(normals @ up) > 0.9)
    if weights.sum() < 0.02:
        return up
    thickness, width = patches.spreads[near, :2].T
    weights *= (1 - thickness / (width + 1e-30)) ** 4  # a patch that climbs a wall has its centre above the floor
    heights = places @ up
    order = heights.argsort()
    totals = np.append(0, weights[order].cumsum())
    layers = np.subtract(*totals[np.searchsorted(heights[order], heights[order] + [[0.04], [-0.04]])])
    first = np.argmax(layers > 0.3 * layers.max())
    lowest = order[first + layers[first:][heights[order[first:]] < heights[order[first]] + 0.08].argmax()]
    across = np.linalg.svd(up[None])[2][1:]
    design, plane = np.insert(places @ across.T, 2, 1, axis=1), np.array([0, 0, heights[lowest]])
    for reach in np.geomspace(0.08, 0.015, 12):  # Tukey's biweight, ever narrower
        inliers = design.T * weights * (1 - ((heights - design @ plane) / reach) ** 2).clip(0) ** 2
        plane = np.linalg.lstsq(inliers @ design + np.diag([2e-5, 2e-5, 0]), inliers @ heights)[0]
    normal = up - plane[:2] @ across
    return normal / np.linalg.norm(normal)
