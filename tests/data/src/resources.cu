// Kernels that differ in what they take from an SM, and in the launch shapes that they allow.
extern "C" __global__ void plain(float* x) { x[threadIdx.x] += 1.0f; }

template <int Bytes> __device__ void reverse(char* x) {
    __shared__ char tile[Bytes];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[Bytes - 1 - threadIdx.x];
}
extern "C" __global__ void shared_100(char* x) { reverse<100>(x); }
extern "C" __global__ void shared_16384(char* x) { reverse<16384>(x); }

extern "C" __global__ void shared_dynamic(float* x) {
    extern __shared__ float tile[];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[threadIdx.x ^ 1];
}

extern "C" __global__ void barriers_6(float* x) {
    x[threadIdx.x] = 1.0f;
    asm volatile("bar.sync 5, 64;" ::: "memory");
    x[threadIdx.x ^ 1] += 1.0f;
}

extern "C" __global__ void local_256(int* x, int n) {
    volatile int scratch[64];
    scratch[n] = n;
    *x = scratch[*x];
}

__device__ __noinline__ int lookup(int i, int n) {
    volatile int scratch[32];
    scratch[n] = n;
    return scratch[i];
}
extern "C" __global__ void local_in_callee(int* x, int n) { *x = lookup(*x, n); }

extern "C" __global__ void many_registers(volatile float* x) {
    float held[72];
#pragma unroll
    for (int i = 0; i < 72; i++) held[i] = x[i];
#pragma unroll
    for (int i = 0; i < 72; i++) x[i] = held[71 - i];
}

extern "C" __global__ void __launch_bounds__(200) bounded_200(float* x) { x[threadIdx.x] = 0.0f; }

struct Table { int values[1250]; };
extern "C" __global__ void big_param(char first, const __grid_constant__ Table table, int* out) {
    *out = first + table.values[*out];
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void __cluster_dims__(2, 2, 1) cluster_2x2(float* x) { x[threadIdx.x] = 0.0f; }
extern "C" __global__ void __launch_bounds__(128, 1, 4) cluster_at_most_4(float* x) { x[threadIdx.x] = 0.0f; }
#endif
