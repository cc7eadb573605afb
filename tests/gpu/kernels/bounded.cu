// Kernels for `bounded`. In those that are like strays.cu's, item 200 uses the index `ids[200]`, which no proof can know.
// flags: -lineinfo
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <mma.h>

#define X (blockIdx.x * blockDim.x + threadIdx.x)

extern "C" __global__ void no_guard(int* x) { x[X] = max(x[X], 0); }
extern "C" __global__ void halve_rows(float* x, int cols) {
    float4* row = (float4*)(x + (size_t)blockIdx.x * cols);
    for (int i = threadIdx.x; i < cols / 4; i += blockDim.x) row[i] = {row[i].x / 2, row[i].y / 2, row[i].z / 2, row[i].w / 2};
}
extern "C" __global__ void bump_rows(unsigned char* x, int cols) {
    unsigned char* row = x + blockIdx.x * cols;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) row[i] += 1;
}
extern "C" __global__ void pick(const float* x, const int* ids, float* out, int n) { if (X < n) out[X] = x[ids[X]] + 1; }
extern "C" __global__ void place(const float* x, const int* ids, float* out, int n) { if (X < n) out[ids[X]] = x[X]; }

#define KERNEL(name) extern "C" __global__ void name(const float* x, const int* ids, float* out, int n, int at)
#define ITEM int i = X; if (i >= n) return; int j = ids[i] == i ? i % 8 : ids[i]

KERNEL(own_array) {
    ITEM;
    float own[8] = {};
    own[j] = x[i];
    out[i] = own[i % 8] + 1;
}
__device__ __noinline__ void put(float* p, int j, float value) { p[j] = value; }
__device__ __noinline__ float through(int j, int k, float value) {
    float own[8] = {};
    put(own, j, value);
    return own[k];
}
KERNEL(callers_array) { ITEM; out[i] = through(j, i % 8, x[i]) + through(i % 8, i % 8, 1); }
KERNEL(speaks) {
    ITEM;
    assert(n > 0);
    if (at == -12345) printf("%s has %d items, and %f\n", "x", n, x[0]);
    out[i] = x[ids[i]] + j * 0;
}

struct Eight { float values[8]; };
extern "C" __global__ void by_value(const __grid_constant__ Eight eight, const int* ids, float* out, int n) {
    if (X < n) out[X] = eight.values[ids[X]];
}

extern "C" __global__ void across_grid(const int* ids, float* stage, float* out) {
    stage[X] = X;
    cooperative_groups::this_grid().sync();
    out[X] = stage[ids[X]];
}

// One warp copies the tile of 16 rows and columns that starts at `ids[0]`.
extern "C" __global__ void copy_tile(const float* x, const int* ids, float* out) {
    using namespace nvcuda::wmma;
    fragment<accumulator, 16, 16, 16, float> tile;
    load_matrix_sync(tile, x + ids[0], ids[1], mem_row_major);
    store_matrix_sync(out, tile, 16, mem_row_major);
}

// One warp loads a matrix of 8 rows, whose numbers the first lanes take from `ids`.
extern "C" __global__ void load_rows(const int* ids, unsigned* out) {
    __shared__ alignas(16) unsigned rows[8 * 4];
    rows[threadIdx.x] = threadIdx.x + 1;
    __syncwarp();
    unsigned from = __cvta_generic_to_shared(rows + 4 * ids[threadIdx.x]), value;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(value) : "r"(from) : "memory");
    out[threadIdx.x] = value;
}

extern "C" __global__ void jump(const int* ids, unsigned* out) {
    unsigned value;
    asm("{ targets: .branchtargets a, b; brx.idx %1, targets; a: mov.u32 %0, 10; bra done; b: mov.u32 %0, 20; done: }"
        : "=r"(value) : "r"(ids[threadIdx.x]));
    out[threadIdx.x] = value;
}

// A thread adds up the items that its row's columns name, and counts the row in a bin.
extern "C" __global__ void sparse_rows(const int* starts, const int* columns, const float* x, float* out, int* bins, int rows) {
    if (X >= rows) return;
    float sum = 0;
    for (int at = starts[X]; at < starts[X + 1]; at++) sum += x[columns[at]];
    out[X] = sum;
    atomicAdd(&bins[(int)sum % 4], 1);
}
