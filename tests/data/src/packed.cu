// The kernels of the fatbins that are packed in many ways.

extern "C" __global__ void which(int* arch) {
#ifdef __CUDA_ARCH__
    *arch = __CUDA_ARCH__;
#endif
}

extern "C" __global__ void once(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] += 1;
}

// What its older PTX shows is wrong for its newer machine code.
extern "C" __global__ void loops_from_hopper(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#if __CUDA_ARCH__ >= 900
    for (; i < n; i += gridDim.x * blockDim.x) x[i] += 1;
#else
    if (i < n) x[i] += 1;
#endif
}

extern "C" __global__ void empty(float* x) {}

#ifdef LARGE
// Makes the PTX large enough to be loaded in parts.
struct Padding { char zeros[100000], last; };
__device__ Padding padding = {{}, 1};

// Needs more than 40 registers, unless it is made to spill.
extern "C" __global__ void reverse(volatile float* x) {
    float held[40];
#pragma unroll
    for (int i = 0; i < 40; i++) held[i] = x[i];
#pragma unroll
    for (int i = 0; i < 40; i++) x[i] = held[39 - i];
}
#endif
