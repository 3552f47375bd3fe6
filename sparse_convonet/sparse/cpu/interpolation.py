"""Trilinear interpolation. One look in a hash table finds a brick that lists the rows of all eight corners."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from ...compiling import kernel
from ..grid import Points
from ..interpolation import Interpolation
from ..keys import BIAS, BITS, CORNERS, DIAGONAL, STEPS, VOID, distinct, spread
from ..numbering import slot
from ..tensor import Voxels
from .gemm import as_array, multiply_add, widened

BRICK = 4  # cells along a brick's side. It lists one voxel more, which the next brick lists too
SIDE = BRICK + 1
WITHIN = (BRICK - 1) * DIAGONAL  # the bits of a key that give its place in its brick
RUN = 32  # channels that are summed at once


def _sample(points: Points, sets: list[Voxels], features: Sequence[Tensor]) -> Tensor:
    arrays = [_padded(volume) for volume in features]
    samples = np.zeros((len(points), *arrays[0].shape[1:]), np.float32)
    _transfer_all(samples, arrays, points, sets, False)
    return _unpadded(samples, features[0].shape[1])


def _splat(points: Points, sets: list[Voxels], grad: Tensor) -> list[Tensor]:
    samples = _padded(grad)
    arrays = [np.zeros((len(voxels), *samples.shape[1:]), np.float32) for voxels in sets]
    _transfer_all(samples, arrays, points, sets, True)
    return [_unpadded(array, grad.shape[1]) for array in arrays]


interpolate = Interpolation(_sample, _splat)


def _padded(rows: Tensor) -> np.ndarray:
    """(N, C) in whole runs, or (N,) for a single channel."""
    return as_array(rows[:, 0]) if rows.shape[1] == 1 else widened(rows, RUN)


def _unpadded(rows: np.ndarray, channels: int) -> Tensor:
    return torch.from_numpy(rows[:, None] if channels == 1 else rows[:, :channels])


def _transfer_all(samples: np.ndarray, arrays: list[np.ndarray], at: Points, sets: list[Voxels], back: bool) -> None:
    xyz, batch = as_array(at.xyz.T), at.batch.contiguous().numpy()
    for voxels, array in zip(sets, arrays, strict=True):
        transfer(samples, array, xyz, batch, *voxels.cached(bricks), back)


def bricks(voxels: Voxels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (3,) cell, a (slots, 2) hash table from a brick's lowest key to its start among the rows, and those rows.

    The table is at most half full and probed linearly. A free slot holds -1, as does the row of an absent voxel.
    """
    most = len(distinct(spread(distinct(voxels.keys & ~WITHIN), -BRICK * CORNERS)))
    table, rows = np.full((2 << most.bit_length(), 2), -1), np.empty(most * SIDE**3, np.int32)
    _list_rows(table, rows, voxels.keys.numpy())
    return np.array(voxels.cell, np.float32), table, rows


@kernel()
def _list_rows(table: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> None:
    used = 0
    for row in range(len(keys)):
        key = keys[row]
        for x in range(key >> 2 * BITS & BRICK - 1, SIDE, BRICK):
            for y in range(key >> BITS & BRICK - 1, SIDE, BRICK):
                for z in range(key & BRICK - 1, SIDE, BRICK):
                    brick = key - x * STEPS[0] - y * STEPS[1] - z
                    entry = table[slot(table, brick)]
                    if entry[0] < 0:
                        entry[0], entry[1] = brick, used
                        rows[used : used + SIDE**3] = -1
                        used += SIDE**3
                    rows[entry[1] + (x * SIDE + y) * SIDE + z] = row


@intrinsic
def _exchange(_, samples, sample, features, listed, start, shares, backwards):  # type: ignore[no-untyped-def]
    """Add to a sample the features of the cell whose corners are listed from `start` or, `backwards`, the reverse."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        out, volume, rows = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 3))
        length, first = RUN if signature.args[0].ndim == 2 else 1, builder.gep(rows.data, [arguments[4]])
        width = builder.extract_value(out.shape, 1) if length > 1 else arguments[4].type(1)
        integers, floats = ir.VectorType(ir.IntType(32), 8), ir.VectorType(ir.FloatType(), 8)
        corners, weights = integers(None), floats([1.0] * 8)
        for corner, (x, y, z) in enumerate(CORNERS.tolist()):
            row = builder.load(builder.gep(first, [width.type((x * SIDE + y) * SIDE + z)]))
            corners = builder.insert_element(corners, row, row.type(corner))
        for share, is_upper in zip(cgutils.unpack_tuple(builder, arguments[5]), CORNERS.T.tolist(), strict=True):
            lower = floats([1.0 - upper for upper in is_upper])
            slope = floats([2.0 * upper - 1 for upper in is_upper])
            weights = builder.fmul(weights, multiply_add(builder, share, slope, lower))
        present = builder.icmp_signed(">=", corners, integers(None))  # the others read row 0 with no weight
        weights = _through_memory(builder, builder.select(present, weights, floats(None)))
        corners = _through_memory(builder, builder.select(present, corners, integers(None)))

        def run(matrix: Any, row: ir.Value, column: ir.Value) -> ir.Value:
            place = builder.gep(matrix.data, [builder.add(builder.mul(builder.zext(row, width.type), width), column)])
            return builder.bitcast(place, ir.VectorType(ir.FloatType(), length).as_pointer())

        with cgutils.for_range_slice(builder, width.type(0), width, width.type(length)) as (column, _):
            own = run(out, arguments[1], column)
            total = builder.load(own, align=4)
            for corner in range(8):
                theirs, weight = run(volume, corners(corner), column), weights(corner)
                if backwards.literal_value:
                    builder.store(multiply_add(builder, weight, total, builder.load(theirs, align=4)), theirs, align=4)
                else:
                    total = multiply_add(builder, weight, builder.load(theirs, align=4), total)
            builder.store(total, own, align=4)
        return context.get_dummy_value()

    if isinstance(backwards, numba.types.BooleanLiteral):
        return numba.void(samples, numba.intp, features, listed, numba.intp, shares, backwards), generate


def _through_memory(builder: ir.IRBuilder, vector: ir.Value) -> Callable[[int], ir.Value]:
    """A reader of a vector's elements. Loads are cheaper than the shuffles that LLVM would put in their place."""
    elements = builder.bitcast(cgutils.alloca_once_value(builder, vector), vector.type.element.as_pointer())
    size = ir.IntType(32)
    return lambda index: builder.load_atomic(builder.gep(elements, [size(index)]), "monotonic", 4)


@numba.njit(forceinline=True, error_model="numpy")
def _locate(keys: np.ndarray, shares: np.ndarray, positions: np.ndarray, side: float) -> None:
    """Append to each key the coordinate of the voxel centre below a position, and note the way to the next."""
    for i in range(len(keys)):
        centred = max(min(positions[i] / side - np.float32(0.5), np.float32(VOID)), np.float32(-VOID))
        low = np.floor(centred)
        keys[i], shares[i] = (keys[i] << BITS) + (np.int32(low) + BIAS & 2 * BIAS - 1), centred - low


@kernel()
def transfer(
    samples: np.ndarray,
    features: np.ndarray,
    xyz: np.ndarray,
    batch: np.ndarray,
    cell: np.ndarray,
    table: np.ndarray,
    listed: np.ndarray,
    backwards: bool,
) -> None:
    """Add the weighted features of each of (3, M) points' corners to its sample or, `backwards`, the reverse."""
    keys, shares = np.empty(len(batch), np.int64), np.empty((3, len(batch)), np.float32)
    for i in range(len(batch)):
        keys[i] = batch[i]
    for axis in range(3):
        _locate(keys, shares[axis], xyz[axis], cell[axis])
    for i in range(len(keys)):
        x, y, z = keys[i] >> 2 * BITS & BRICK - 1, keys[i] >> BITS & BRICK - 1, keys[i] & BRICK - 1
        start = table[slot(table, keys[i] & ~WITHIN), 1]
        keys[i] = start + (x * SIDE + y) * SIDE + z if start >= 0 else -1
    for i in range(len(keys)):
        way = shares[0, i], shares[1, i], shares[2, i]
        if keys[i] >= 0 and backwards:
            _exchange(samples, i, features, listed, keys[i], way, True)  # type: ignore[call-arg]
        elif keys[i] >= 0:
            _exchange(samples, i, features, listed, keys[i], way, False)  # type: ignore[call-arg]
