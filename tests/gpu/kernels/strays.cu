// Kernels with an access that can be made to stray: item 200 uses the index `at` in place of its own.
// flags: -lineinfo
#include <cstdio>

#define KERNEL(name) extern "C" __global__ void name(const float* x, const int* ids, float* out, int n, int at)
#define INDICES int i = blockIdx.x * blockDim.x + threadIdx.x; [[maybe_unused]] int j = i == 200 ? at : i
#define ITEM INDICES; if (i >= n) return

KERNEL(load) { ITEM; out[i] = x[j] + 1; }
KERNEL(store) { ITEM; out[j] = x[i]; }
KERNEL(gather) { ITEM; out[i] = x[ids[i]] + 1; }
KERNEL(scatter) { ITEM; out[ids[i]] = x[i]; }
KERNEL(add) { ITEM; atomicAdd(out + j, x[i]); }
KERNEL(swap) { ITEM; if (atomicCAS((int*)out + j, 0, i) == -1) out[i] = 0; }
KERNEL(into_input) { ITEM; out[i] = 1; if (at != 200 && i == 200) ((float*)x)[at] = 0; }
KERNEL(either) { ITEM; out[i] = (n % 2 ? (const float*)ids : x)[j] + 1; }

// These count in vectors, doubles and bytes.
KERNEL(load4) { ITEM; if (i < n / 4) { float4 v = ((const float4*)x)[j]; out[i] = v.x + v.y + v.z + v.w + 1; } }
KERNEL(store4) { ITEM; if (i < n / 4) ((float4*)out)[j] = make_float4(1, 2, 3, x[i]); }
KERNEL(doubles) { ITEM; if (i < n / 2) ((double*)out)[j] = x[i]; }
KERNEL(bytewise) { INDICES; if (i < n) out[i] = *(const float*)((const char*)x + (j == i ? 4 * i : at)) + 1; }

KERNEL(stencil) { ITEM; if (i > 0 && i < n - 1) out[i] = x[j - 1] + x[j] + x[j + 1]; }
KERNEL(unrolled) {
    ITEM;
    float sum = 0;
    if (i < 256) for (int k = 0; k < n / 2; k++) sum += x[j + k];
    out[i] = sum;
}

__device__ __noinline__ float get(const float* p, int j) { return p[j]; }
__device__ __noinline__ void put(float* p, int j, float value) { p[j] = value; }
KERNEL(helper_load) { ITEM; out[i] = get(x, j) + 1; }
KERNEL(helper_store) { ITEM; put(out, j, x[i]); }

// Blocks have 256 threads. Those past the end leave before the barrier.
#define TILED(name, declaration, first, second) \
    KERNEL(name) { declaration; ITEM; int t = threadIdx.x, u = i == 200 ? at : t; first; __syncthreads(); second; }
TILED(tile_store, __shared__ float tile[256], tile[u] = x[i], out[i] = tile[t ^ 1])
TILED(tile_load, __shared__ float tile[256], tile[t] = x[i], out[i] = tile[u] + tile[t ^ 1] * 0 + 1)
TILED(tile_add, __shared__ int counts[256], counts[t] = 0, atomicAdd(counts + u, 1); __syncthreads(); out[i] = counts[t])
TILED(two_tiles, __shared__ float a[256]; __shared__ float b[256], a[u] = x[i]; b[t] = 1, out[i] = a[t ^ 1] + b[t ^ 1])
TILED(tile_helper, __shared__ float tile[256], put(tile, u, x[i]), out[i] = tile[t ^ 1])
extern __shared__ float dynamic[];
TILED(dynamic_store, , dynamic[u] = x[i], out[i] = dynamic[t ^ 1])
TILED(dynamic_load, , dynamic[t] = x[i], out[i] = dynamic[u] + dynamic[t ^ 1] * 0 + 1)

__device__ float totals[1000];
__constant__ float weights[1000] = {1, 2, 3};
KERNEL(variable) { ITEM; totals[j] = x[i]; out[i] = 1; }
KERNEL(constant) { ITEM; out[i] = weights[j] + 1; }

// The rest are right, in ways that a check could mistake.

extern "C" __global__ void count_calls(float* out) { static int calls; out[0] = ++calls + weights[2]; }
extern "C" __global__ void through_table(float* const* rows, int n) { if (threadIdx.x < n) rows[0][threadIdx.x] = 5; }
extern "C" __global__ void through_integer(unsigned long long out, int n) { if (threadIdx.x < n) ((float*)out)[threadIdx.x] = 6; }
extern "C" __global__ void set_bytes(unsigned char* bytes, int n) {
    unsigned char* byte = bytes + threadIdx.x;
    if (threadIdx.x < n) atomicOr((unsigned*)((size_t)byte & ~3ull), 7u << (size_t)byte % 4 * 8);
}

KERNEL(sines) { ITEM; out[i] = sinf(x[i] * 1e9f); }
KERNEL(on_stack) {
    ITEM;
    float own[8];
    for (int k = 0; k < 8; k++) put(own, k, x[i] + k);
    out[i] = get(own, i % 8) + get(x, i);
}
KERNEL(on_heap) {
    ITEM;
    if (float* own = (float*)malloc(4)) { put(own, 0, x[i]); out[i] = get(own, 0); free(own); }
}
KERNEL(prints) { ITEM; out[i] = x[i]; if (at < 0) printf("%d\n", i); }
KERNEL(shuffles) { ITEM; out[i] = __shfl_xor_sync(~0u, x[i], 1); }
// It needs many registers, and its checked copy more.
extern "C" __global__ void crowded(const float* x, const int* ids, float* out, int n, int at) {
    ITEM;
    float values[56];
#pragma unroll
    for (int k = 0; k < 56; k++) values[k] = x[ids[(i + k) % n]];
    for (int round = 0; round < at; round++)
#pragma unroll
        for (int k = 0; k < 56; k++) values[k] = fmaf(values[k], 0.5f, values[(k + 7) % 56]) * 0.5f;
    float sum = 0;
#pragma unroll
    for (int k = 0; k < 56; k++) sum += values[k];
    out[i] = sum;
}
