"""Compiles every Triton kernel to sm_90 machine code, which needs no GPU: python tests/sparse/compile_for_h100.py"""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from sparse_convonet.sparse.triton import convolution, interpolation

INTEGERS = {"table": "*i32", "batch": "*i64", "keys": "*i64", "count": "i32", "size": "i32", "step": "i32"}
FLOATS = dict.fromkeys(["bias", "shares", "samples", "xyz"], "*fp32") | {f"cell_{axis}": "fp32" for axis in "xyz"}
SHARED_MEMORY = 99 * 1024  # what the smallest GPUs since Ampere give a block


def compile_kernel(kernel, dtype, **constants):
    types = INTEGERS | FLOATS | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, f"*{dtype}") for name in kernel.arg_names}
    aligned = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(signature.values()) if kind.startswith("*")}
    compiled = triton.compile(ASTSource(kernel, signature, constants, aligned), GPUTarget("cuda", 90, 32))
    assert compiled.asm["cubin"] and compiled.metadata.shared <= SHARED_MEMORY, compiled.metadata.shared
    print(kernel.__name__, dtype, compiled.metadata.shared, "tensor cores" if "mma" in compiled.asm["ptx"] else "")
    return compiled


if __name__ == "__main__":
    for dtype in ("bf16", "fp32"):
        compile_kernel(convolution.multiply_kernel, dtype, OFFSETS=27, **convolution.tiling(64, 64))
        compile_kernel(convolution.correlate_kernel, dtype, TILES=convolution.MAX_TILES, **convolution.tiling(64, 64))
    for dtype, backwards in [("bf16", False), ("fp32", True)]:
        shapes = {"CHANNELS": 32, "BLOCK": 32, "QUERIES": interpolation.QUERIES}
        compile_kernel(interpolation.transfer_kernel, dtype, BACKWARDS=backwards, **shapes)
