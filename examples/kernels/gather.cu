// flags: -lineinfo
// Nothing here tests `ids`, so a bad one reads outside `table`.
extern "C" __global__ void gather(float* out, const float* table, const int* ids, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = table[ids[i]];
}
