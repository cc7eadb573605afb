// What the kernels of the files shapes_*.cu share. Each is right for any block of whole warps that its binding allows,
// and all take the same arguments: two inputs of random floats from 0 to 1, one of random words, the output, and three
// sizes.
#pragma once

#define KERNEL(name) \
    extern "C" __global__ void name(const float* a, const float* b, const unsigned* words, float* out, int n, int m, int k)

#define GLOBAL(axis) (int)(blockIdx.axis * blockDim.axis + threadIdx.axis)
#define GRID_STRIDE(i, axis, len) for (int i = GLOBAL(axis); i < (len); i += gridDim.axis * blockDim.axis)
#define BLOCK_STRIDE(i, len) for (int i = threadIdx.x; i < (len); i += blockDim.x)

// A sparse matrix with rows of uneven length. Its row offsets follow the random words, and its values are `a`.
#define ROW_START(row) (int)words[(1 << 25) + (row)]
#define COLUMN(entry) (words[entry] % 65536)

__device__ inline int clamp(int index, int len) { return min(max(index, 0), len - 1); }

__device__ inline float warp_sum(float value) {
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}

__device__ inline float warp_max(float value) {
    for (int step = 16; step > 0; step /= 2) value = fmaxf(value, __shfl_xor_sync(~0u, value, step));
    return value;
}

// Every thread gets the result. 0 must be neutral, so a maximum is one of values that are not negative.
template <float (*warp_reduce)(float)>
__device__ float block_reduce(float value) {
    __shared__ float per_warp[32];
    int lane = threadIdx.x % 32;
    value = warp_reduce(value);
    __syncthreads();
    if (lane == 0) per_warp[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_reduce(lane < blockDim.x / 32 ? per_warp[lane] : 0);
}
