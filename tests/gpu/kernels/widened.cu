// Right kernels whose accesses the compiler makes wider than their source does.
#include <cuda/atomic>

#define KERNEL extern "C" __global__ void

// It loads four lanes, and uses three.
KERNEL three_sums(float* out) {
    extern __shared__ float part[];
    if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = threadIdx.x / 32 + 1;
    __syncthreads();
    out[threadIdx.x] = part[0] + part[1] + part[2];
}

// The atomic changes whole words, and `counts` need not start at one.
KERNEL byte_counts(unsigned* out, int first) {
    __shared__ unsigned char before[5], counts[8];
    int t = threadIdx.x;
    if (t < 5) before[t] = t;
    if (t < 8) counts[t] = 0;
    __syncthreads();
    cuda::atomic_ref<unsigned char, cuda::thread_scope_block>(counts[first + t % 8]).fetch_add(1);
    __syncthreads();
    if (t < 8) out[t] = counts[t] + 100 * before[t % 5];
}
