"""The one matrix product behind the layers. It gathers and scatters as it goes, so nothing is copied first."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from torch import Tensor

# A block of ROWS x WIDTH sums stays in registers: 16 of AVX-512's 32, 12 of AVX2's 16, or 24 of NEON's 32.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
ROWS, WIDTH = (8, 32) if "+avx512f" in _FEATURES else (6, 16)
SHORT = 4  # rows: a block of fewer is no faster, because each sum waits for its last term
LANES = 16
HAS_PAIRS = "+avx2" in _FEATURES  # one instruction multiplies and adds pairs of int16: twice float32's rate


def multiply_add(builder: ir.IRBuilder, scalar: ir.Value, vector: ir.Value, total: ir.Value) -> ir.Value:
    """LLVM's instructions for scalar * vector + total. An int32 is a pair of int16, whose two products are added."""
    single = builder.insert_element(vector.type(ir.Undefined), scalar, ir.IntType(32)(0))
    spread = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), vector.type.count)(None))
    if isinstance(scalar.type, ir.IntType):
        return builder.add(total, _pair_products(builder, spread, vector))
    kind = ir.FunctionType(vector.type, [vector.type] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{vector.type.count}f32")
    return builder.call(fused, [spread, vector, total])


def _pair_products(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The form in which LLVM knows x86's pmaddwd, and VNNI's vpdpwssd with the sum that follows."""
    count, index = a.type.count, ir.IntType(32)
    halves = (builder.bitcast(pairs, ir.VectorType(ir.IntType(16), 2 * count)) for pairs in (a, b))
    products = builder.mul(*(builder.sext(half, ir.VectorType(index, 2 * count)) for half in halves))
    lanes = (ir.VectorType(index, count)(list(range(first, 2 * count, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, picked) for picked in lanes))


def _register_block(height: int) -> Callable[..., None]:
    """`gemm` for `height` rows from `first` and WIDTH columns from `column`, written in LLVM's vector instructions.

    Where the block passes the `last` row it repeats that row, and so stores the same sums more than once.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        arrays = zip(signature.args[:7], arguments, strict=False)
        out, out_rows, a, a_rows, a_terms, b, b_terms = (
            context.make_array(kind)(context, builder, value).data for kind, value in arrays
        )
        terms, first, last, column = arguments[7:]

        def at(base: ir.Value, offsets: ir.Value, index: ir.Value) -> ir.Value:
            return builder.gep(base, [builder.load(builder.gep(offsets, [index]))])

        def vectors(row: ir.Value) -> list[ir.Value]:
            start = builder.bitcast(
                builder.gep(row, [column]),
                ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES).as_pointer(),
            )
            return [builder.gep(start, [column.type(i)]) for i in range(WIDTH // LANES)]

        rows = [builder.add(first, first.type(i)) for i in range(height)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sources = [at(a, a_rows, row) for row in rows]
        targets = [vectors(at(out, out_rows, row)) for row in rows]
        sums = [[cgutils.alloca_once_value(builder, builder.load(t, align=4)) for t in row] for row in targets]
        with cgutils.for_range(builder, terms) as loop:
            right = [builder.load(pointer, align=4) for pointer in vectors(at(b, b_terms, loop.index))]
            for source, row in zip(sources, sums, strict=True):
                left = builder.load(at(source, a_terms, loop.index))
                for total, value in zip(row, right, strict=True):
                    builder.store(multiply_add(builder, left, value, builder.load(total)), total)
        for row, pointers in zip(sums, targets, strict=True):
            for total, pointer in zip(row, pointers, strict=True):
                builder.store(builder.load(total), pointer, align=4)
        return context.get_dummy_value()

    @intrinsic
    def block(_, out, out_rows, a, a_rows, a_terms, b, b_terms, terms, first, last, column):  # type: ignore[no-untyped-def]
        return numba.void(out, out_rows, a, a_rows, a_terms, b, b_terms, *[numba.intp] * 4), generate

    return block


_tall, _short, _single = _register_block(ROWS), _register_block(SHORT), _register_block(1)


@numba.njit(forceinline=True)
def gemm(
    out: np.ndarray,
    out_rows: np.ndarray,
    a: np.ndarray,
    a_rows: np.ndarray,
    a_terms: np.ndarray,
    b: np.ndarray,
    b_terms: np.ndarray,
    rows: int,
    terms: int,
) -> None:
    """out[out_rows[r] + c] += a[a_rows[r] + a_terms[t]] * b[b_terms[t] + c], for r < rows, t < terms and every column.

    The matrices are all contiguous float32 or int32, and the offsets count their elements. Rows of `out` must be
    distinct, and its width a multiple of WIDTH.
    """
    for row in range(0, rows, ROWS):
        for column in range(0, out.shape[-1], WIDTH):
            if rows - row > SHORT:
                _tall(out, out_rows, a, a_rows, a_terms, b, b_terms, terms, row, rows - 1, column)
            elif rows - row > 1:
                _short(out, out_rows, a, a_rows, a_terms, b, b_terms, terms, row, rows - 1, column)
            else:
                _single(out, out_rows, a, a_rows, a_terms, b, b_terms, terms, row, rows - 1, column)


@numba.njit
def multiples(count: int, step: int) -> np.ndarray:
    """Offsets for `gemm` of rows or terms that are evenly spaced."""
    offsets = np.empty(count, np.int64)
    for index in range(count):
        offsets[index] = index * step
    return offsets


def empty(rows: int, columns: int) -> np.ndarray:
    """A float32 matrix that starts on a cache line. Unlike torch, numpy asks for huge pages, which fault less often."""
    flat = np.empty(rows * columns + LANES, np.float32)
    start = -flat.ctypes.data // 4 % LANES
    return flat[start : start + rows * columns].reshape(rows, columns)


def as_array(tensor: Tensor) -> np.ndarray:
    """The contiguous float32 array that `gemm` reads."""
    return tensor.detach().float().contiguous().numpy()


def widened(tensor: Tensor, multiple: int = WIDTH) -> np.ndarray:
    """`as_array`, with the last axis padded by zeros to a multiple."""
    missing = -tensor.shape[-1] % multiple
    return as_array(torch.nn.functional.pad(tensor, (0, missing)) if missing else tensor)
