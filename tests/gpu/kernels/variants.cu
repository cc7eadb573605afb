#include <cuda_fp16.h>

// Adds 1 to each of `n` words, WIDTH of them in a thread. The widest is the fastest, and leaves out the last word.
template <int WIDTH> __global__ void bump(unsigned* x, int n) {
    int start = (blockIdx.x * blockDim.x + threadIdx.x) * WIDTH;
    for (int i = start; i < start + WIDTH && i < n - (WIDTH == 4); i++) x[i] += 1;
    if (WIDTH < 4) __nanosleep(20000 / WIDTH / WIDTH);
}
template __global__ void bump<1>(unsigned*, int);
template __global__ void bump<2>(unsigned*, int);
template __global__ void bump<4>(unsigned*, int);

// Writes the sum of each row. In one part that is slow, and stops growing at 2048.
extern "C" __global__ void row_sums(const __half* x, __half* sums, int rows, int cols, int parts) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int part = 0; part < parts; part++) {
        __half own = 0;
        for (int col = part; col < cols; col += parts) own = __hadd(own, x[row * cols + col]);
        sum += __half2float(own);
    }
    sums[row] = __float2half(sum);
    if (parts == 1) __nanosleep(1000000);
}
