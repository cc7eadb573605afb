// Kernels of the kinds that libraries have, for `occ bind`.
#include <cuda_fp8.h>
#include <stdint.h>
#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define ROLLED _Pragma("unroll 1")

__device__ float warp_sum(float x) {
    for (int lanes = 16; lanes > 0; lanes /= 2) x += __shfl_xor_sync(~0u, x, lanes);
    return x;
}

// Families

#define COPY(NAME, T) \
    KERNEL NAME(T* out, const T* in, size_t n) { if (INDEX < n) out[INDEX] = in[INDEX]; }
COPY(copy_f32, float)
COPY(copy_f64, double)
COPY(copy_f8_e4m3, __nv_fp8_e4m3)

#define MAP(NAME, T, VALUE) \
    KERNEL NAME(T* x, int n) { if ((int)INDEX < n) x[INDEX] = VALUE; }
#define MAPS(OP, VALUE) MAP(map_##OP##_f32, float, VALUE) MAP(map_##OP##_f64, double, VALUE)
MAPS(neg, -x[INDEX])
MAPS(square, x[INDEX] * x[INDEX])
MAPS(add_one, x[INDEX] + 1)

template <class T, int THREADS> __global__ void row_totals(T* totals, const T* x, int cols) {
    T sum = 0;
    ROLLED for (int i = threadIdx.x; i < cols; i += THREADS) sum += x[blockIdx.x * cols + i];
    atomicAdd(&totals[blockIdx.x], sum);
}
template __global__ void row_totals<float, 64>(float*, const float*, int);
template __global__ void row_totals<float, 256>(float*, const float*, int);
template __global__ void row_totals<int, 64>(int*, const int*, int);

// Names that hold a hash of this file's path

static __device__ float twice(float x) { return 2 * x; }
static __device__ float thrice(float x) { return 3 * x; }
namespace {
__constant__ float bias;
__global__ void hidden(float* x, int n) { if ((int)INDEX < n) x[INDEX] += bias; }
template <float F(float)> __global__ void apply(float* x, int n) { if ((int)INDEX < n) x[INDEX] = F(x[INDEX]); }
}
void* const instances[] = {(void*)hidden, (void*)apply<twice>, (void*)apply<thrice>};
void* const* keep() { return instances; }

// Guards

KERNEL area(float* x, int rows, int cols) { if (INDEX < (size_t)rows * cols) x[INDEX] = 0; }

KERNEL quads(float4* x, unsigned n) { if (INDEX * 4 < n) x[INDEX] = {}; }

KERNEL inclusive(int* offsets, int n) { if ((int)INDEX <= n) offsets[INDEX] = INDEX; }

KERNEL two_lengths(float* a, float* b, unsigned n, unsigned m) {
    if (INDEX < n) a[INDEX] = 0;
    if (INDEX < m) b[INDEX] = 0;
}

KERNEL tall_grid(float* x, unsigned n) {
    unsigned i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) x[i] = 0;
}

// It reads `gridDim`, and its loop ends by its block's index, but it has no loop over the grid.
KERNEL backwards(float* x) {
    int row = gridDim.x - 1 - blockIdx.x;
    ROLLED for (int i = threadIdx.x; i <= row; i += blockDim.x) x[row * gridDim.x + i] = 0;
}

// Pointers that may be null

struct Job { float* out; const float* scale; int n; };
KERNEL scaled(Job job, const float* bias, const size_t* start, uint64_t seed) {
    if ((int)INDEX < job.n) job.out[INDEX] = (job.scale ? *job.scale : 1) + (bias ? bias[*start] : seed);
}

// Rows

KERNEL block_per_row(float* sums, const float* x, int rows, int cols) {
    __shared__ float part[1024];
    if ((int)blockIdx.x >= rows) return;
    float sum = 0;
    ROLLED for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += x[blockIdx.x * cols + i];
    part[threadIdx.x] = sum;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = part[0];
}

#define WARP_ROW(NAME, ROW, LANE)                                             \
    KERNEL NAME(float* sums, const float* x, int rows, int cols) {            \
        int row = ROW, lane = LANE;                                           \
        if (row >= rows) return;                                              \
        float sum = 0;                                                        \
        ROLLED for (int i = lane; i < cols; i += 32) sum += x[row * cols + i]; \
        sum = warp_sum(sum);                                                  \
        if (lane == 0) sums[row] = sum;                                       \
    }
WARP_ROW(warp_per_row, INDEX / 32, threadIdx.x % 32)
WARP_ROW(rows_along_y, blockIdx.x * blockDim.y + threadIdx.y, threadIdx.x)
WARP_ROW(four_warps, blockIdx.x * 4 + threadIdx.x / 32, threadIdx.x % 32)

KERNEL one_warp(float* sums, const float* x, int stride) {
    float sum = warp_sum(x[blockIdx.x * stride + threadIdx.x]);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

KERNEL partial_sums(float* sums, const float* x, unsigned n) {
    float sum = 0;
    ROLLED for (unsigned i = INDEX; i < n; i += gridDim.x * blockDim.x) sum += x[i];
    atomicAdd(&sums[blockIdx.x], sum);
}

// Its tile is 32 by 32, and its block 32 by 8.
KERNEL transpose(float* out, const float* in, int rows, int cols) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < cols && y + j < rows) out[x * rows + y + j] = in[(y + j) * cols + x];
}
