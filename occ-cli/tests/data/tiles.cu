// Kernels whose built-in sizes are not those of their blocks, and some like them whose sizes are.
#define KERNEL extern "C" __global__ void
#define ROLLED _Pragma("unroll 1")

// Its block is 32 by 8.
KERNEL transpose(float* out, const float* in, int w, int h) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    ROLLED for (int j = 0; j < 32; j += 8)
        if (x < w && y + j < h) out[x * h + y + j] = in[(y + j) * w + x];
}

// Its block is 256.
KERNEL unrolled(float* x, int n) {
    int i = blockIdx.x * 1024 + threadIdx.x;
    for (int j = 0; j < 1024; j += 256)
        if (i + j < n) x[i + j] *= 2;
}

// Its block is 160.
KERNEL halo_1d(float* out, const float* x, int n) {
    __shared__ float tile[160];
    int i = blockIdx.x * 128 + threadIdx.x;
    tile[threadIdx.x] = i < n ? x[i] : 0;
    __syncthreads();
    if (threadIdx.x < 128 && i < n) out[i] = tile[threadIdx.x] + tile[threadIdx.x + 32];
}

// Its block is 18 by 18.
KERNEL halo_2d(float* out, const float* in, int w, int h) {
    __shared__ float tile[18][18];
    int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * 16 + tx, y = blockIdx.y * 16 + ty;
    tile[ty][tx] = x < w && y < h ? in[y * w + x] : 0;
    __syncthreads();
    if (tx < 16 && ty < 16 && x < w && y < h) out[y * w + x] = tile[ty][tx] + tile[ty + 2][tx + 2];
}

// Its block is 128.
KERNEL two_each(float* x) {
    __shared__ float tile[256];
    int i = blockIdx.x * blockDim.x * 2 + threadIdx.x;
    tile[threadIdx.x] = x[i];
    tile[threadIdx.x + blockDim.x] = x[i + blockDim.x];
    __syncthreads();
    x[i] = tile[255 - threadIdx.x];
}

// Its block is 256.
KERNEL one_each(float* x) {
    __shared__ float tile[256];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = x[i];
    __syncthreads();
    x[i] = tile[255 - threadIdx.x];
}

// Its block is 128, and it stops the threads of a larger one.
KERNEL spare_threads(float* x, int n) {
    __shared__ float tile[128];
    int i = blockIdx.x * 128 + threadIdx.x;
    if (threadIdx.x < 128) tile[threadIdx.x] = i < n ? x[i] : 0;
    __syncthreads();
    if (threadIdx.x < 128 && i < n) x[i] = tile[127 - threadIdx.x];
}

// Its block is 128.
KERNEL first_thread(float* out, const float* x) {
    __shared__ float tile[128];
    tile[threadIdx.x] = x[blockIdx.x * 128 + threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = tile[1] + tile[127];
}

// Its block is 32, though its loop would take any.
KERNEL warp_row(float* sums, const float* x, int cols) {
    float sum = 0;
    ROLLED for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += x[blockIdx.x * cols + i];
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)

// These read `blockDim`, and are still right only with a block of 256.
KERNEL fixed_gap(float* x, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x * 2 + threadIdx.x;
    if (i < n) x[i] *= 2;
    if (i + 256 < n) x[i + 256] *= 2;
}
KERNEL fixed_step(float* x, unsigned n) {
    ROLLED for (unsigned i = INDEX; i < n; i += gridDim.x * 256) x[i] *= 2;
}
KERNEL fixed_table(float* x, const float* window, unsigned n) {
    if (INDEX < n) x[INDEX] *= window[threadIdx.x];
}
KERNEL fixed_scales(float* x, const float* scales, unsigned n) {
    if (INDEX < n) x[INDEX] *= scales[blockIdx.x];
}
KERNEL fixed_value(float* ramps, unsigned n) {
    if (INDEX < n) ramps[INDEX] = threadIdx.x / 256.0f;
}
KERNEL fixed_last(unsigned* ends, unsigned n) {
    if (INDEX < n) ends[INDEX] = threadIdx.x == 255;
}
KERNEL fixed_rows(float* x, const float* weights, unsigned w, unsigned h) {
    unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    if (INDEX < w && y < h) x[y * w + INDEX] *= weights[threadIdx.y];
}

// These have the same numbers, and are right with any block.
KERNEL free_gap(float* out, const float* x, unsigned n) {
    if (INDEX < n) out[INDEX] = x[INDEX] + x[INDEX + 256];
}
KERNEL free_scales(float* x, const float* scales, unsigned n) {
    if (INDEX < n) x[INDEX] *= scales[INDEX / 256] + scales[threadIdx.x % 32];
}
KERNEL free_step(float* x, int n, int cols) {
    for (int i = INDEX; i < n; i += THREADS) x[i] *= i / cols;
}

// A thread that returns leaves its later items undone, so the grid must cover them all.
KERNEL first_above(int* firsts, const float* x, int rows, int cols) {
    ROLLED for (int row = INDEX; row < rows; row += THREADS)
        ROLLED for (int i = 0; i < cols; i++)
            if (x[row * cols + i] > 0) {
                firsts[row] = i;
                return;
            }
}
