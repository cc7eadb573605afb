// Two small kernels for chains of launches.

#define FOR_EACH(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

extern "C" __global__ void shift(float* y, const float* x, float a, int n) {
    FOR_EACH(i, n) y[i] = x[i] + a;
}

extern "C" __global__ void mirror(float* y, const float* x, float a, int n) {
    FOR_EACH(i, n) y[i] = a - x[i];
}
