// nvcc -ptx -arch=sm_90 -lineinfo kernels.cu, with the folder then taken out of the `.file` lines.
#include <assert.h>
#include <mma.h>
#define KERNEL extern "C" __global__ void
#define X (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL no_guard(int* x) { x[X] = max(x[X], 0); }

KERNEL halve_rows(float* x, int cols) {
    float4* row = (float4*)(x + (size_t)blockIdx.x * cols);
    for (int i = threadIdx.x; i < cols / 4; i += blockDim.x) row[i] = {row[i].x / 2, row[i].y / 2, row[i].z / 2, row[i].w / 2};
}

KERNEL bump_rows(unsigned char* x, int cols) {
    unsigned char* row = x + blockIdx.x * cols;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) row[i] += 1;
}

// These three wrap on purpose.
KERNEL hash(unsigned char* table) { table[X * 1103515245u] = 1; }
KERNEL ring(unsigned char* slots, unsigned head) { slots[head + X] = 1; }
KERNEL step_back(unsigned char* x, unsigned start, unsigned step) { x[start + X * step] = 1; }

KERNEL hash_slot(int* table, unsigned slots) { table[(X * 2654435761u + 12345) % slots] = 1; }
KERNEL gather(const int* indices, const int* from, int* to) { to[X] = from[indices[X]]; }

KERNEL tested_gather(const int* indices, const int* from, int* to, int len) {
    int index = indices[X];
    if (index >= 0 && index < len) to[X] = from[index];
}

KERNEL optional_bias(int* x, const int* bias, int n) {
    if (X < n) x[X] += bias ? bias[X] : 0;
}

KERNEL either(int* even, int* odd) { (threadIdx.x % 2 ? odd : even)[threadIdx.x / 2] = 1; }

KERNEL asserted(int* x, int n, int len) {
    assert(n <= len);
    if (X < n) x[X] = 1;
}

KERNEL until_zero(const int* text, int* length) {
    int i = 0;
    while (text[i]) i++;
    *length = i;
}

KERNEL wrapping_stride(char* x, int n) {
    for (int i = X; i < n; i += gridDim.x * blockDim.x) x[i] = 1;
}

KERNEL tree(float* sums) {
    extern __shared__ float part[];
    part[threadIdx.x] = 1;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
    }
    sums[blockIdx.x] = part[0];
}

__constant__ float taps[8];

KERNEL fixed_arrays(float* out, int count, int pick) {
    __shared__ float tile[128];
    float own[16];
#pragma unroll 1
    for (int i = 0; i < 16; i++) own[i] = out[0] + i;
    tile[threadIdx.x] = own[pick];
    __syncthreads();
    for (int i = 0; i < count; i++) out[0] += taps[i] * tile[i];
}

struct Weights { float of[6]; };
KERNEL indexed_param(float* out, const __grid_constant__ Weights weights) { out[0] = weights.of[threadIdx.x]; }

KERNEL tensor_cores(const half* a, float* c, int pitch) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 32, 8, 16, half, row_major> left;
    fragment<matrix_b, 32, 8, 16, half, col_major> right;
    fragment<accumulator, 32, 8, 16, float> sum;
    fill_fragment(sum, 0);
    load_matrix_sync(left, a, pitch);
    load_matrix_sync(right, a, pitch);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(c, sum, 32, mem_col_major);
}

KERNEL bulk_copy(const char* from, unsigned* out, unsigned bytes) {
    extern __shared__ __align__(16) char landing[];
    __shared__ unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(landing), done = __cvta_generic_to_shared(&barrier);
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(done));
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(done));
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(*out) : "r"(to + 16 * threadIdx.x));
}

KERNEL tensor_copy(const void* map) {
    __shared__ __align__(128) char landing[128];
    __shared__ unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(landing), done = __cvta_generic_to_shared(&barrier);
    asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1, {0}], [%2], 16;" ::"r"(to), "l"(map), "r"(done));
}
