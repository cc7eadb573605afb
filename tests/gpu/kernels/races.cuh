// What the kernels of races_*.cu share. They have blocks of 128 threads, `x[i]` is `i`, and the other buffers hold zeros.
#pragma once

#define PARAMETERS const int* x, int* out, int* temp, int* flags
#define RIGHT(name) extern "C" __global__ void name(PARAMETERS)

// A kernel with one fault, and its mended twin. The lines that a report must name end in the comment "here".
#define SEED(name, ...)                                                \
    template <bool mended> __global__ __VA_ARGS__ void name(PARAMETERS); \
    void (*name##_twins[])(PARAMETERS) = {name<false>, name<true>};    \
    template <bool mended> __global__ __VA_ARGS__ void name(PARAMETERS)

#define T int(threadIdx.x)
#define B int(blockIdx.x)
#define I (B * 128 + T)
#define LANE (T % 32)
#define WARP (T / 32)
#define ALL 0xffffffffu
// Keeps the image small.
#define ROLLED _Pragma("unroll 1")

__device__ inline void await(int* flag, int value = 1) {
    ROLLED while (atomicAdd(flag, 0) != value) {}
    __threadfence();
}

__device__ inline void publish(int* flag, int value = 1) {
    __threadfence();
    atomicExch(flag, value);
}

__device__ inline void lock(int* mutex) {
    ROLLED while (atomicCAS(mutex, 0, 1)) {}
    __threadfence();
}

__device__ inline void unlock(int* mutex) { publish(mutex, 0); }
