#include <cooperative_groups.h>

// Divides `x` by its sum in one launch. `partials` has one float for each block.
extern "C" __global__ void normalize(float* x, float* partials, int n) {
    __shared__ float sum;
    int first = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x;
    auto sum_over_block = [&](float mine) {
        __syncthreads();
        if (threadIdx.x == 0) sum = 0;
        __syncthreads();
        for (int offset = 16; offset > 0; offset /= 2) mine += __shfl_xor_sync(~0u, mine, offset);
        if (threadIdx.x % 32 == 0) atomicAdd(&sum, mine);
        __syncthreads();
        return sum;
    };

    float mine = 0;
    for (int i = first; i < n; i += stride) mine += x[i];
    mine = sum_over_block(mine);
    if (threadIdx.x == 0) partials[blockIdx.x] = mine;

    cooperative_groups::this_grid().sync();

    mine = 0;
    for (int block = threadIdx.x; block < gridDim.x; block += blockDim.x) mine += partials[block];
    float total = sum_over_block(mine);
    for (int i = first; i < n; i += stride) x[i] /= total;
}
