// Each thread handles one item.
extern "C" __global__ void blend(float* out, const float* from, const float* to, float weight, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = from[i] + weight * (to[i] - from[i]);
}

// Each thread loops, in steps of the whole grid.
extern "C" __global__ void smooth(float* out, const float* signal, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        int next = min(i + 1, n - 1);
        out[i] = (signal[i] + signal[next]) / 2;
    }
}
