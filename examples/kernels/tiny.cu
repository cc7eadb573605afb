// Does so little that launching it takes longer, but has accesses to prove.
extern "C" __global__ void scale(float* out, const float* x, float a, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = a * x[i];
}
