"""Prints the PTX that Numba makes of one kernel. Needs no GPU."""

from numba import cuda, types


def axpy(y, a, n):
    i = cuda.grid(1)
    if i < n:
        y[i] *= a


signature = (types.float32[::1], types.float32, types.int32)
print(cuda.compile_ptx(axpy, signature, cc=(7, 5), abi="numba")[0], end="")
