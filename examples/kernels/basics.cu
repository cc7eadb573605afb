#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define FOR_EACH(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

// The mean of each pixel's 3x3 neighbourhood, with the border repeated. One thread per pixel.
extern "C" __global__ void box_blur(unsigned char* out, const unsigned char* image, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += image[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
    out[y * width + x] = sum / 9;
}

// Adds to `bins` the counts of `data` modulo `bin_count`. Needs four bytes of shared memory per bin.
extern "C" __global__ void wide_histogram(unsigned* bins, int bin_count, const unsigned* data, int n) {
    extern __shared__ unsigned counts[];
    for (int bin = threadIdx.x; bin < bin_count; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    FOR_EACH(i, n) atomicAdd(&counts[data[i] % bin_count], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < bin_count; bin += blockDim.x)
        if (counts[bin]) atomicAdd(&bins[bin], counts[bin]);
}

// `x = x * factor + bias`, where `bias` may be null. One entry per element type, as kernel libraries have them.
#define AFFINE(SUFFIX, T)                                                                  \
    extern "C" __global__ void affine_##SUFFIX(T* x, T factor, const T* bias, int n) {     \
        FOR_EACH(i, n) x[i] = bias ? x[i] * factor + bias[i] : x[i] * factor;              \
    }
AFFINE(f16, __half)
AFFINE(bf16, __nv_bfloat16)
AFFINE(f32, float)
AFFINE(f64, double)

// Combines one value from each thread of a block of whole warps, and gives every thread the result.
template <class Combine>
__device__ float across_block(float value, float neutral, Combine combine) {
    __shared__ float per_warp[32];
    auto across_warp = [&](float v) {
        for (int offset = 16; offset > 0; offset /= 2) v = combine(v, __shfl_xor_sync(~0u, v, offset));
        return v;
    };
    int lane = threadIdx.x % 32;
    value = across_warp(value);
    __syncthreads();
    if (lane == 0) per_warp[threadIdx.x / 32] = value;
    __syncthreads();
    return across_warp(lane < blockDim.x / 32 ? per_warp[lane] : neutral);
}

// One block per row.
extern "C" __global__ void softmax(float* out, const float* x, int cols) {
    x += blockIdx.x * (size_t)cols;
    out += blockIdx.x * (size_t)cols;
    float top = -INFINITY, sum = 0;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) top = fmaxf(top, x[c]);
    top = across_block(top, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
    for (int c = threadIdx.x; c < cols; c += blockDim.x) sum += expf(x[c] - top);
    sum = across_block(sum, 0, [](float a, float b) { return a + b; });
    for (int c = threadIdx.x; c < cols; c += blockDim.x) out[c] = expf(x[c] - top) / sum;
}
