// Two races at a real size, and kernels that the detector cannot follow.
// flags: -lineinfo
#include <mma.h>

#define X int(blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __global__ void round_sums(const float* x, float* sums, int rounds) {
    __shared__ float part[256];
    for (int r = 0; r < rounds; r++) {
        part[threadIdx.x] = x[(blockIdx.x * rounds + r) * 256 + threadIdx.x];  // here
        __syncthreads();
        if (threadIdx.x == 0)
            for (int i = 0; i < 256; i++) sums[blockIdx.x * rounds + r] += part[i];  // here
    }
}

extern "C" __global__ void shift_left(float* x, int n) {
    if (X + 1 < n) x[X] = x[X + 1];
}

extern "C" __global__ void hidden_buffer(unsigned long long address) { ((float*)address)[X] = 1; }

extern "C" __global__ void store_tile(float* out) {
    using namespace nvcuda::wmma;
    fragment<accumulator, 16, 16, 16, float> ones;
    fill_fragment(ones, 1.f);
    store_matrix_sync(out, ones, 16, mem_row_major);
}

extern "C" __global__ void mark(unsigned char* out, size_t n) { out[(n - 1) / 31 * X] = 1; }
