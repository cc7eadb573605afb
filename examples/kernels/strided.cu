// A kernel that finds its shape in memory, as those of tensor libraries do.

// y = x + a for a matrix whose elements lie in `x` by strides. `shape` has the rows, the columns and a stride for each.
extern "C" __global__ void shift_strided(float* y, const float* x, const unsigned long long* shape, float a, unsigned n) {
    unsigned columns = shape[1], down = shape[2], across = shape[3];
#pragma unroll 1
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] = x[i / columns * down + i % columns * across] + a;
}
