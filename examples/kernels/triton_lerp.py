"""Compiles a Triton kernel to the PTX file named by the first argument. Needs no GPU."""

import os
import sys

# Line information would put this file's path into the PTX.
os.environ["TRITON_DISABLE_LINE_INFO"] = "1"

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def lerp(out, start, end, weight, n, TILE: tl.constexpr):
    offsets = tl.program_id(0) * TILE + tl.arange(0, TILE)
    valid = offsets < n
    a = tl.load(start + offsets, mask=valid)
    b = tl.load(end + offsets, mask=valid)
    tl.store(out + offsets, a + weight * (b - a), mask=valid)


signature = {"out": "*fp32", "start": "*fp32", "end": "*fp32", "weight": "fp32", "n": "i32", "TILE": "constexpr"}
compiled = triton.compile(triton.compiler.ASTSource(lerp, signature, {"TILE": 1024}), target=GPUTarget("cuda", 80, 32))
with open(sys.argv[1], "w") as ptx:
    ptx.write(compiled.asm["ptx"])
