// flags: -lineinfo
// Kernels that a copy could get wrong. The simulated tests read this PTX too.

#define FOR_EACH(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

extern "C" __global__ void add_rows(float* sums, const float* matrix, int rows, int cols) {
    FOR_EACH(row, rows)
        for (int col = 0; col < cols; col++) sums[row] += matrix[row * cols + col] * 0.3f;
}

// Where `to` is one item past `from`, each load sees the store before it.
extern "C" __global__ void count_on(unsigned* to, const unsigned* from, int n) {
    if (blockIdx.x + threadIdx.x == 0)
        for (int i = 0; i < n; i++) to[i] = from[i] + 1;
}

extern "C" __global__ void every_width(long long* out, const int* bias, signed char a, unsigned short b, int c,
                                       long long d, bool negate) {
    long long sum = a + (long long)b * 1000 + (long long)c * 1000000 + d + (bias ? *bias : 7);
    if (blockIdx.x + threadIdx.x == 0) *out = negate ? -sum : sum;
}

__constant__ unsigned WEIGHTS[4];
__device__ unsigned calls;

extern "C" __global__ void weigh(unsigned* x, int n) {
    FOR_EACH(i, n) x[i] = x[i] * WEIGHTS[i % 4] + WEIGHTS[0];
    if (blockIdx.x + threadIdx.x == 0) calls++;
}

extern "C" __global__ void reverse(unsigned* to, const unsigned* from, int n) {
    extern __shared__ unsigned stage[];
    for (int i = threadIdx.x; i < n; i += blockDim.x) stage[i] = from[i];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) to[i] = stage[n - 1 - i];
}

extern "C" __global__ void when_ready(unsigned* to, const unsigned* from, const volatile unsigned* flag) {
    while (*flag == 0) {}
    *to = *from;
}
