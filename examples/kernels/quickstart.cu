// Three grid-stride kernels: each is right for any grid.

#define FOR_EACH(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    FOR_EACH(i, n) y[i] += a * x[i];
}

// Adds to `bins` the counts of `data` modulo 512. Needs 2048 B of shared memory.
extern "C" __global__ void histogram(unsigned* bins, const unsigned* data, int n) {
    extern __shared__ unsigned counts[];
    for (int bin = threadIdx.x; bin < 512; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    FOR_EACH(i, n) atomicAdd(&counts[data[i] % 512], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 512; bin += blockDim.x) atomicAdd(&bins[bin], counts[bin]);
}

// Adds the sum of `x` to `total`. Needs a float of shared memory per thread, and a power of two of threads.
extern "C" __global__ void sum(float* total, const float* x, int n) {
    extern __shared__ float partial[];
    float mine = 0;
    FOR_EACH(i, n) mine += x[i];
    partial[threadIdx.x] = mine;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}
