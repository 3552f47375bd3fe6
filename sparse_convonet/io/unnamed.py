"""Finding the points, normals and colours among columns that have no names, by their values."""

import numpy as np

from ..errors import InputError
from .cloud import Cloud
from .contents import as_cloud

NAME_THEM = "name the columns, as in --columns id,x,y,z"
SAMPLE, PROBES, NEIGHBOURS = 20_000, 500, 12
EPOCH = 1e8  # more than any coordinate on Earth in metres or feet, and less than GPS or Unix time
SOLID, FLATTER = 0.45, 0.72  # thickness over width of a patch where points fill a volume; a surface's share of that
CHANCE = 6  # rows, so few that they may be in order by chance
PTS_COLOURS = 4  # after x, y, z and the intensity


def from_unnamed(table: np.ndarray, *, pts: bool = False, sure: bool = False, titled: bool = False) -> Cloud:
    """A cloud from an (N, C) table: x, y and z, then normals and colours if any columns look like them.

    Args:
        pts: the columns are in the order of PTS, if their values allow.
        sure: the format puts x, y and z first. Otherwise a table that leaves that in doubt is refused.
        titled: a line above the table has a word for each column, so it may be a header that we do not know.
    """
    sample = table[:: len(table) // SAMPLE + 1].astype(np.float64)
    triples = {start: sample[:, start : start + 3] for start in range(table.shape[1] - 2)}
    triples = {start: rows[np.isfinite(rows).all(axis=1)] for start, rows in triples.items()}

    normals = next((start for start, rows in triples.items() if start >= 3 and _are_normals(rows)), None)
    apart = {start: rows for start, rows in triples.items() if start >= 3 and _apart(start, normals)}
    # Red, green and blue resemble each other more than an intensity before them or an alpha after them does.
    candidates = [start for start, rows in apart.items() if _are_colours(rows)]
    colours = min(candidates, key=lambda start: np.ptp(apart[start], axis=1).mean(), default=None)
    if pts and table.shape[1] in (7, 10) and PTS_COLOURS in apart and _are_colours(apart[PTS_COLOURS], dimmest=0):
        colours = PTS_COLOURS
    if not sure and min(table.shape) > 3:
        rivals = [rows for at, rows in triples.items() if at and _apart(at, normals) and _apart(at, colours)]
        if doubt := _doubt(table, triples[0], [rows for rows in rivals if _may_be_points(rows, triples[0])], titled):
            raise InputError(f"{doubt}, so x, y and z are unclear: {NAME_THEM}")
    return as_cloud(table[:, :3], *(None if at is None else table[:, at : at + 3] for at in (normals, colours)))


def _doubt(table: np.ndarray, first: np.ndarray, rivals: list[np.ndarray], titled: bool) -> str | None:
    """Why the `first` (S, 3) columns may not be the coordinates, which any of the later `rivals` could be."""
    leading = table[1 : 10 * SAMPLE, 0].astype(np.float64)  # row 0 may be pandas' header of digits
    steps, whole = np.diff(leading), [_are_whole(column) for column in first.T]
    if whole[0] and ((steps > 0).all() or (steps.any() and not any(whole[1:]))):
        return "the first column counts the rows"
    if not rivals or not len(first):
        return None
    if titled:
        return "its header has names that are not known"
    if len(table) > CHANCE and (_is_ordered(first[1:, 0], steps) or (whole[0] and _are_numbers(leading, steps))):
        return "the first column counts the rows or tells the time"
    if whole[0] and any(not _are_whole(rows[:, 1]) for rows in rivals):
        return "the first columns may be numbers or pixels"
    if np.median(first[:, 0]) > EPOCH > np.median(abs(first[:, 1])):
        return "the first column tells the time"
    if (thickness := _thickness(first)) > SOLID and any(_thickness(rows) < FLATTER * thickness for rows in rivals):
        return "later columns look more like a surface than the first"
    return None


def _is_ordered(sample: np.ndarray, steps: np.ndarray) -> bool:
    """Whether a column runs one way, but for rare restarts or for a jitter that is small beside its range."""
    if max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.999:
        return True
    behind = np.maximum.accumulate(sample) - sample
    return len(sample) > CHANCE and bool(np.mean(behind < 0.002 * np.ptp(sample)) > 0.95)


def _are_numbers(column: np.ndarray, steps: np.ndarray) -> bool:
    """Whether whole values mostly count, or never repeat where that many coordinates would."""
    crowded = np.ptp(column) < len(column) ** 2 / 20
    return bool(np.mean(steps == 1) > 0.9 or (crowded and np.diff(np.sort(column)).all()))


def _may_be_points(rows: np.ndarray, first: np.ndarray) -> bool:
    """Not if z is whole where others are not, as an intensity or a class is, or if it repeats its neighbour."""
    if not len(rows) or (_are_whole(rows[:, 2]) and not (_are_whole(rows) and _are_whole(first[:, 2]))):
        return False
    return len(rows) <= CHANCE or not abs(np.corrcoef(rows[:, 1], rows[:, 2])[0, 1]) > 0.9999


def _apart(start: int, other: int | None) -> bool:
    return other is None or abs(start - other) >= 3


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _thickness(rows: np.ndarray) -> float:
    """Of the thicker patches among (S, 3) points, over their width, with each axis at one spread. NaN for too few."""
    from ..preprocess.patches import fit_planes

    rows = np.random.default_rng(0).permutation(np.unique(rows, axis=0))
    if len(rows) < PROBES:
        return np.nan
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0).clip(1e-300)
    spreads = fit_planes(rows, PROBES, NEIGHBOURS).spreads
    return float(np.quantile(spreads[:, 0] / spreads[:, 2], 0.8))  # walls stay flat whatever stands in for z


def _are_normals(rows: np.ndarray) -> bool:
    lengths = np.linalg.norm(rows[rows.any(axis=1)], axis=1)
    return bool(np.count_nonzero(abs(lengths - 1) < 0.02) > 0.9 * len(lengths))


def _are_colours(rows: np.ndarray, dimmest: int = 32) -> bool:
    """From 0 to 1, 255 or 65535. Small integers are classes or return numbers, and a lone large one an intensity."""
    if not rows.size or rows.min() < 0:
        return False
    brightest = rows.max(axis=0)
    if not _are_whole(rows):
        return bool(brightest.max() <= 1)
    wide = brightest[brightest > 0]
    return bool(dimmest <= brightest.max() <= 255 or (len(wide) > 1 and 255 < wide.min() <= wide.max() <= 65535))
