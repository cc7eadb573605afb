// Kernels whose bodies show how they must be bound.
#include <cuda_fp16.h>
#define KERNEL extern "C" __global__ void

#define SCALE(NAME, T)                                                                     \
    KERNEL NAME(T* out, const T* in, T factor, int n) {                                    \
        _Pragma("unroll 1")                                                                \
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) \
            out[i] = in[i] * factor;                                                       \
    }
SCALE(scale_f16, __half)
SCALE(scale_f32, float)
SCALE(scale_f64, double)

// One loops over the grid and the other does not, so their binding cannot say `grid_stride`.
SCALE(unlike_f32, float)
KERNEL unlike_f64(double* out, const double* in, double factor, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] * factor;
}

KERNEL widen_f16_f32(const __half* in, float* out) { out[threadIdx.x] = (float)in[threadIdx.x] * 2; }
KERNEL widen_f32_f64(const float* in, double* out) { out[threadIdx.x] = in[threadIdx.x] * 2.5; }

KERNEL brighten(float* image, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) image[y * width + x] += 1;
}

KERNEL reverse(float* x) {
    extern __shared__ float stage[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    stage[threadIdx.x] = x[i];
    __syncthreads();
    x[i] = stage[blockDim.x - 1 - threadIdx.x];
}

KERNEL by_128(float* x, int n) {
    int i = blockIdx.x * 128 + threadIdx.x;
    if (i < n) x[i] += 1;
}

KERNEL warp_a_row(float* x) { x[(blockIdx.x * blockDim.y + threadIdx.y) * 32 + threadIdx.x] += 1; }

KERNEL copy_bytes(uint4* to, const uint4* from, const void* unused) { to[threadIdx.x] = from[threadIdx.x]; }

struct Span { int len; float* data; };
KERNEL clear_span(Span span) { if (threadIdx.x < span.len) span.data[threadIdx.x] = 0; }

__global__ void halve(float* out, float* only_read) { out[threadIdx.x] = only_read[threadIdx.x] / 2; }
