// The kernels of a small tensor back end, each instantiated for four element types.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define EACH(i, n) _Pragma("unroll 1") for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

// The coefficients of `poly`, from the constant term up.
__constant__ float POLY[4];

// Where the elements of a matrix lie in its storage.
struct Layout {
    unsigned shape[2], strides[2];

    __device__ unsigned at(unsigned i) const { return i / shape[1] * strides[0] + i % shape[1] * strides[1]; }
};

__device__ float relu(float x) { return fmaxf(x, 0.0f); }
__device__ float poly(float x) { return ((POLY[3] * x + POLY[2]) * x + POLY[1]) * x + POLY[0]; }

#define UNARY(op, suffix, T) \
    extern "C" __global__ void op##_##suffix(T* out, const T* x, Layout layout, unsigned n) { \
        EACH(i, n) out[i] = T(op(float(x[layout.at(i)]))); \
    }

#define CAST(from, From, to, To) \
    extern "C" __global__ void cast_##from##_##to(To* out, const From* x, unsigned n) { \
        EACH(i, n) out[i] = To(float(x[i])); \
    }

// An id that is past the table gives a row of zeros.
#define GATHER(suffix, T) \
    extern "C" __global__ void gather_##suffix(T* out, const T* table, const unsigned* ids, unsigned rows, unsigned cols, unsigned n) { \
        EACH(i, n) out[i] = ids[i / cols] < rows ? table[ids[i / cols] * cols + i % cols] : T(0.0f); \
    }

// A warp for each row.
#define ROW_SUM(suffix, T) \
    extern "C" __global__ void row_sum_##suffix(T* out, const T* x, unsigned rows, unsigned cols) { \
        unsigned row = (blockIdx.x * blockDim.x + threadIdx.x) / 32; \
        if (row >= rows) return; \
        float sum = 0.0f; \
        for (unsigned col = threadIdx.x % 32; col < cols; col += 32) sum += float(x[row * cols + col]); \
        for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes); \
        if (threadIdx.x % 32 == 0) out[row] = T(sum); \
    }

#define ALL(suffix, T) \
    UNARY(relu, suffix, T) UNARY(poly, suffix, T) GATHER(suffix, T) ROW_SUM(suffix, T) \
    CAST(suffix, T, f16, __half) CAST(suffix, T, bf16, __nv_bfloat16) CAST(suffix, T, f32, float) CAST(suffix, T, f64, double)

ALL(f16, __half)
ALL(bf16, __nv_bfloat16)
ALL(f32, float)
ALL(f64, double)
