// Two kernels that run in clusters of two blocks. The grid of the first counts clusters.
extern "C" __global__ void __block_size__((128, 1, 1), (2, 1, 1)) tiles(int* out) {
    out[blockIdx.x * 128 + threadIdx.x] = 7;
}

extern "C" __global__ void __cluster_dims__(2, 1, 1) pairs(int* out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = 7;
}
