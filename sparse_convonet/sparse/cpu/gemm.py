"""The one matrix product behind every kernel. It gathers and scatters as it goes, so nothing is copied first.

Numba's cache sees only a kernel's own file: delete this folder's __pycache__ after editing this file or keys.py.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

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

T = TypeVar("T")
_LAUNCHING = threading.Lock()  # without OpenMP, numba aborts the process when two threads launch at once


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
        vector = ir.VectorType(ir.FloatType(), LANES)
        fma = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
        )

        def at(base: ir.Value, offsets: ir.Value, index: ir.Value) -> ir.Value:
            return builder.gep(base, [builder.load(builder.gep(offsets, [index]))])

        def vectors(row: ir.Value) -> list[ir.Value]:
            start = builder.bitcast(builder.gep(row, [column]), vector.as_pointer())
            return [builder.gep(start, [column.type(i)]) for i in range(WIDTH // LANES)]

        def broadcast(scalar: ir.Value) -> ir.Value:
            single = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
            return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))

        rows = [builder.add(first, first.type(i)) for i in range(height)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sources = [at(a, a_rows, row) for row in rows]
        targets = [vectors(at(out, out_rows, row)) for row in rows]
        sums = [[cgutils.alloca_once_value(builder, builder.load(t, align=4)) for t in row] for row in targets]
        with cgutils.for_range(builder, terms) as loop:
            right = [builder.load(pointer, align=4) for pointer in vectors(at(b, b_terms, loop.index))]
            for source, row in zip(sources, sums, strict=True):
                left = broadcast(builder.load(at(source, a_terms, loop.index)))
                for total, value in zip(row, right, strict=True):
                    builder.store(builder.call(fma, [left, value, builder.load(total)]), total)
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

    The matrices are contiguous float32 and the offsets count their elements. Rows of `out` must be distinct, and
    its width a multiple of WIDTH.
    """
    for row in range(0, rows, ROWS):
        for column in range(0, out.shape[-1], WIDTH):
            if rows - row > SHORT:
                _tall(out, out_rows, a, a_rows, a_terms, b, b_terms, terms, row, rows - 1, column)
            elif rows - row > 1:
                _short(out, out_rows, a, a_rows, a_terms, b, b_terms, terms, row, rows - 1, column)
            else:
                _single(out, out_rows, a, a_rows, a_terms, b, b_terms, terms, row, rows - 1, column)


def empty(rows: int, columns: int) -> np.ndarray:
    """A float32 matrix that starts on a cache line. Unlike torch, numpy asks for huge pages, which fault less often."""
    flat = np.empty(rows * columns + LANES, np.float32)
    start = -flat.ctypes.data // 4 % LANES
    return flat[start : start + rows * columns].reshape(rows, columns)


def as_array(tensor: Tensor) -> np.ndarray:
    """The contiguous float32 array that `gemm` reads."""
    return tensor.detach().float().contiguous().numpy()


def widened(tensor: Tensor) -> np.ndarray:
    """`as_array`, with the last axis padded by zeros to a multiple of WIDTH."""
    missing = -tensor.shape[-1] % WIDTH
    return as_array(torch.nn.functional.pad(tensor, (0, missing)) if missing else tensor)


def launch(kernel: Callable[..., T], *arguments: Any) -> T:
    """Run a parallel kernel on as many threads as torch uses, and pass it that count as its last argument."""
    wanted = torch.get_num_threads()
    threads = min(wanted, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    with _LAUNCHING:
        numba.set_num_threads(threads)
        if torch.get_num_threads() != wanted:  # numba's first launch resets the OpenMP runtime that they share
            torch.set_num_threads(wanted)
        return kernel(*arguments, threads)
