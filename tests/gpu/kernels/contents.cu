// arch: sm_80
// flags: -lineinfo
// Kernels that read unwritten memory, leave some unwritten or store a NaN if `wrong` is set, and are right otherwise.
// A comment names the line that must be reported. They run with blocks of 128, and `x[i]` is `i - 200`.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#define T threadIdx.x
#define I (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define KERNEL(name, Out) extern "C" __global__ void name(const float* x, Out* out, int n, int wrong)

struct Padded { double value; int id; };
struct alignas(16) Point { float x, y, z; };

// Shared memory.

KERNEL(stale_parts, float) {
    __shared__ float part[32];
    if (T % 32 == 0) part[T / 32] = x[I];
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < (wrong ? 32 : blockDim.x / 32); i++) sum += part[i];  // stale_parts
    if (I < n) out[I] = sum;
}

KERNEL(no_halo, float) {
    __shared__ float tile[130];
    tile[T + 1] = I < n ? x[I] : 0;
    if (T == 0) tile[0] = 0;
    if (T == 0 && !wrong) tile[129] = 0;
    __syncthreads();
    float left = tile[T];
    float right = tile[T + 2];  // no_halo
    if (I < n) out[I] = left + right;
}

KERNEL(dynamic_tail, float) {
    extern __shared__ float terms[];
    if (I < n || !wrong) terms[T] = I < n ? x[I] : 0;
    __syncthreads();
    for (int step = blockDim.x / 2; step > 0; step /= 2) {
        if (T < step) terms[T] += terms[T + step];  // dynamic_tail
        __syncthreads();
    }
    if (I < n) out[I] = terms[0];
}

KERNEL(uncleared_bins, float) {
    __shared__ unsigned bins[16];
    if (T < (wrong ? 15 : 16)) bins[T] = 0;
    __syncthreads();
    atomicAdd(&bins[T % 16], 1);  // uncleared_bins
    __syncthreads();
    if (I < n) out[I] = bins[0];
}

KERNEL(fourth_lane, float) {
    __shared__ float4 quads[128];
    quads[T].x = quads[T].y = quads[T].z = T;
    if (!wrong) quads[T].w = 0;
    __syncthreads();
    float4 v = quads[127 - T];  // fourth_lane
    if (I < n) out[I] = v.x + v.y + v.z + v.w;
}

KERNEL(shuffled_parts, float) {
    __shared__ float part[32];
    if (T % 32 == 0) part[T / 32] = x[I];
    __syncthreads();
    float v = part[T % 32];  // shuffled_parts
    for (int step = wrong ? 16 : 2; step > 0; step /= 2) v += __shfl_down_sync(~0u, v, step);
    v = __shfl_sync(~0u, v, 0);
    if (I < n) out[I] = v;
}

KERNEL(last_half, __half) {
    __shared__ __half halves[128];
    if (T < 128 - wrong) halves[T] = __float2half(T);
    __syncthreads();
    if (I < n) out[I] = halves[127 - T];  // last_half
}

KERNEL(unset_flag, float) {
    __shared__ int flags[4];
    if (T < 4 && (T != 2 || !wrong)) flags[T] = T % 2;
    __syncthreads();
    if (I >= n) return;
    out[I] = 0;
    if (flags[T / 32] == 1) atomicAdd(&out[I], 1);  // unset_flag
}

__device__ __noinline__ void add_to(float* to, const volatile float* from) {
    *to = *from + 1;  // in_function
}

KERNEL(in_function, float) {
    __shared__ float before[128], after[128];
    if (T != 77 || !wrong) add_to(&after[T], x);
    before[T] = 0;
    __syncthreads();
    if (I < n) add_to(&out[I], T % 2 ? &after[T] : &before[T]);
}

KERNEL(short_copy, float) {
    __shared__ __align__(16) float staged[128];
    if (T < (wrong ? 31 : 32)) __pipeline_memcpy_async(&staged[4 * T], &x[4 * T], 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    if (I < n) out[I] = staged[T];  // short_copy
}

KERNEL(first_block_only, double) {
    __shared__ double scale;
    if (wrong ? I == 0 : T == 0) scale = x[0];
    __syncthreads();
    if (I < n) out[I] = scale * x[I];  // first_block_only
}

// `#[out]`.

KERNEL(no_tail, float) {
    if (I < n - 3 * wrong) out[I] = x[I];
}

KERNEL(even_only, __half) {
    if (I < n) out[wrong ? I & ~1 : I] = __float2half(1);
}

KERNEL(skipped_struct, Padded) {
    if (I >= n || (wrong && I == 613)) return;
    out[I].value = x[I];
    out[I].id = I;
}

KERNEL(accumulates, float) {
    if (I >= n) return;
    if (I < 700 || !wrong) *(volatile float*)&out[I] = 0;
    out[I] += x[I];  // accumulates
}

KERNEL(atomic_first, float) {
    if (I < n && (I != 5 || !wrong)) out[I] = 0;
    __syncthreads();
    if (I < n) atomicAdd(&out[I ^ 1], x[I]);  // atomic_first
}

KERNEL(reads_struct, Padded) {
    if (I < n && (I != 41 || !wrong)) out[I].value = x[I], out[I].id = I;
    __syncthreads();
    int id = I < n ? out[I ^ 1].id : 0;  // reads_struct
    __syncthreads();
    if (I < n) out[I].value = id;
}

// NaN. Each `quotient` is one only for item 200, and only if `wrong` is set.

__device__ float quotient(const float* x, int i, int wrong) { return x[i] / (x[i] + (wrong ? 0.0f : 0.5f)); }

KERNEL(nan_float, float) {
    if (I < n) out[I] = quotient(x, I, wrong);  // nan_float
}

KERNEL(nan_in_vector, float) {
    if (I < n / 4) ((float4*)out)[I] = {1, 2, quotient(x, I, wrong), 4};  // nan_in_vector
}

KERNEL(nan_double, double) {
    if (I < n) out[I] = quotient(x, I, wrong);  // nan_double
}

KERNEL(nan_by_last_bit, double) {
    if (I < n) ((uint2*)out)[I] = {wrong && I >= 333, 0xfff00000};  // nan_by_last_bit
}

KERNEL(nan_half, __half) {
    if (I < n) out[I] = __float2half(quotient(x, I, wrong));  // nan_half
}

KERNEL(nan_in_pair, __half) {
    if (I < n / 2) ((__half2*)out)[I] = __floats2half2_rn(1e9f, quotient(x, I, wrong));  // nan_in_pair
}

// The bits of 1e38 are those of a NaN in the other format.
KERNEL(nan_in_eight, __nv_bfloat16) {
    if (I >= n / 8) return;
    __align__(16) __nv_bfloat16 eight[8];
    for (int i = 0; i < 8; i++) eight[i] = __float2bfloat16(i == 6 ? quotient(x, I + 100, wrong) : 1e38f);
    ((uint4*)out)[I] = *(uint4*)eight;  // nan_in_eight
}

KERNEL(nan_as_bits, float) {
    if (I < n) ((unsigned*)out)[I] = 0x7f800000 + (wrong && I % 300 == 299);  // nan_as_bits
}

KERNEL(nan_constant, float) {
    if (I < n) out[I] = 0;
    if (I == 999 && wrong) *(volatile float*)&out[I] = __int_as_float(0x7fc00000);  // nan_constant
}

KERNEL(nan_added, float) {
    if (I >= n) return;
    out[I] = 0;
    atomicAdd(&out[I], quotient(x, I, wrong));  // nan_added
}

KERNEL(infinities_cancel, float) {
    if (I >= n) return;
    out[I] = INFINITY;
    atomicAdd(&out[I], wrong && I == 456 ? -INFINITY : INFINITY);  // infinities_cancel
}

KERNEL(nan_added_to_half, __half) {
    if (I >= n) return;
    out[I] = __float2half(0);
    atomicAdd(&out[I], __float2half(quotient(x, I ^ 1, wrong)));  // nan_added_to_half
}

__device__ __noinline__ void put(float* to, float value) {
    *to = value;  // nan_in_function
}

KERNEL(nan_in_function, float) {
    __shared__ float spare[128];
    put(&spare[T], __int_as_float(0x7fc00000));
    if (I < n) put(&out[I], quotient(x, I, wrong));
}

// Right kernels that look wrong.

KERNEL(selected_away, float) {
    __shared__ float part[32];
    if (T % 32 == 0) part[T / 32] = x[I];
    __syncthreads();
    float v = ((volatile float*)part)[T % 32];
    bool is_large = (T % 32 < 4) & (v > 3);
    v = T % 32 < 4 ? v : 0;
    for (int step = 16; step > 0; step /= 2) v += __shfl_xor_sync(~0u, v, step);
    if (I < n) out[I] = is_large ? v : -v;
}

KERNEL(hoisted, float) {
    __shared__ float scale;
    if (wrong && T == 0) scale = x[0];
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < n; i += 100) sum += wrong ? x[i] * scale : x[i];
    if (I < n) out[I] = sum;
}

KERNEL(computed_and_dropped, float) {
    __shared__ volatile float tile[128];
    if (I < n) tile[T] = x[I];
    __syncthreads();
    float v = tile[T] * tile[T];
    __syncthreads();
    if (I < n) out[I] = v;
}

KERNEL(three_of_four, float) {
    __shared__ float4 quads[128];
    quads[T].x = quads[T].y = quads[T].z = T;
    __syncthreads();
    float4 v = quads[127 - T];
    if (I < n) out[I] = v.x + v.y + v.z;
}

KERNEL(two_dynamic_names, float) {
    extern __shared__ float as_floats[];
    extern __shared__ int as_ints[];
    as_ints[T] = T;
    __syncthreads();
    if (I < n) out[I] = as_floats[127 - T];
}

KERNEL(one_of_two_halves, float) {
    __shared__ __half2 pairs[128];
    pairs[T].x = __float2half(T);
    __syncthreads();
    __half2 pair = pairs[127 - T];
    if (I < n) out[I] = __low2float(pair * pair);
}

KERNEL(copies_padding, Padded) {
    __shared__ Padded staged[128];
    staged[T].value = T, staged[T].id = T;
    __syncthreads();
    if (I < n) out[I] = staged[127 - T];
}

KERNEL(copies_points, Point) {
    __shared__ Point staged[128];
    staged[T].x = staged[T].y = staged[T].z = T;
    __syncthreads();
    if (I < n) out[I] = staged[127 - T];
}

KERNEL(swaps_own_structs, Padded) {
    if (I < n) out[I].value = x[I], out[I].id = I;
    __syncthreads();
    Padded other = out[I < n ? I ^ 1 : I - T];
    __syncthreads();
    if (I < n) out[I] = other;
}

// The last block to finish reads what the others have written.
__device__ unsigned finished;
KERNEL(last_block_reads, float) {
    __shared__ bool is_last;
    if (I < n) out[I] = x[I];
    __threadfence();
    __syncthreads();
    if (T == 0) is_last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
    __syncthreads();
    if (is_last && T == 0)
        for (int i = 1; i < n; i++) out[0] += __ldcg(&out[i]);
}

// Kernels with parameters of their own.

extern "C" __global__ void negate4(const float* x, float* out, int n) {
    if (I >= n / 4) return;
    float4 v = ((const float4*)x)[I];
    ((float4*)out)[I] = {-v.x, -v.y, -v.z, -v.w};
}

extern "C" __global__ void fill_grid(float* out, int rows, int cols) {
    int col = I, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && col < cols) out[row * cols + col] = 1;
}

extern "C" __global__ void add_up(const float* x, float* total, int n) {
    if (I < n) atomicAdd(total, x[I]);  // add_up
}

extern "C" __global__ void ratio(const float* x, float* y, int n) {
    if (I < n) y[I] = __expf(100 * x[I]) / __expf(99 * x[I]);  // ratio
}

extern "C" __global__ void every(float* y, int n, int step) {
    if (I < n && I % step == 0) y[I] = 1;
}

template <typename Sum> __device__ void sum_row(const __nv_bfloat16* x, float* sums, int cols) {
    __shared__ float total;
    if (T == 0) total = 0;
    __syncthreads();
    Sum sum = 0.0f;
    for (int i = T; i < cols; i += blockDim.x) sum += (Sum)x[blockIdx.x * cols + i];
    atomicAdd(&total, (float)sum);
    __syncthreads();
    if (T == 0) sums[blockIdx.x] = total;
}

extern "C" __global__ void sums_in_bf16(const __nv_bfloat16* x, float* sums, int cols) { sum_row<__nv_bfloat16>(x, sums, cols); }
extern "C" __global__ void sums_in_f32(const __nv_bfloat16* x, float* sums, int cols) { sum_row<float>(x, sums, cols); }

extern "C" __global__ void sums_in_shared(const __nv_bfloat16* x, float* sums, int cols) {
    __shared__ volatile unsigned short own[1024];
    own[T] = 0;
    for (int i = T; i < cols; i += blockDim.x)
        own[T] = __bfloat16_as_ushort(__ushort_as_bfloat16(own[T]) + x[blockIdx.x * cols + i]);
    atomicAdd(&sums[blockIdx.x], __bfloat162float(__ushort_as_bfloat16(own[T])));
}
