// Compiled with -G, which adds device functions, locations and DWARF sections.
__device__ float twice(float x) { return x + x; }

extern "C" __global__ void doubled(float* x, int n) {
    if (threadIdx.x < n) x[threadIdx.x] = twice(x[threadIdx.x]);
}
