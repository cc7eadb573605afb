// The kernels of a small transformer's decode step.

#define FOR_EACH(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

__device__ float sum_over_warp(float value) {
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(~0u, value, offset);
    return value;
}

extern "C" __global__ void add(float* sum, const float* a, const float* b, int n) {
    FOR_EACH(i, n) sum[i] = a[i] + b[i];
}

extern "C" __global__ void accumulate(float* sum, const float* x, int n) {
    FOR_EACH(i, n) sum[i] += x[i];
}

// Scales `x` to a mean square of 1, and then by `gain`. Each warp finds the mean for itself.
extern "C" __global__ void rms_norm(float* y, const float* x, const float* gain, int n) {
    float squares = 0;
    for (int i = threadIdx.x % 32; i < n; i += 32) squares += x[i] * x[i];
    float scale = rsqrtf(sum_over_warp(squares) / n + 1e-5f);
    FOR_EACH(i, n) y[i] = x[i] * scale * gain[i];
}

// A warp for each row of the matrix. No result is below `floor`.
extern "C" __global__ void project(float* y, const float* matrix, const float* x, float floor, int rows, int columns) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    if (row >= rows) return;
    float sum = 0;
    for (int i = threadIdx.x % 32; i < columns; i += 32) sum += matrix[row * columns + i] * x[i];
    sum = sum_over_warp(sum);
    if (threadIdx.x % 32 == 0) y[row] = fmaxf(sum, floor);
}

// A warp for each head of 32 channels. The caches have a row of `width` for each position.
extern "C" __global__ void attend(float* y, const float* query, const float* keys, const float* values, int width, int positions) {
    int channel = blockIdx.x * blockDim.x + threadIdx.x;
    if (channel >= width) return;
    float highest = -INFINITY, total = 0, sum = 0;
    for (int position = 0; position < positions; position++) {
        float score = sum_over_warp(query[channel] * keys[position * width + channel]) * rsqrtf(32);
        float next = fmaxf(highest, score), old = expf(highest - next), weight = expf(score - next);
        total = total * old + weight;
        sum = sum * old + weight * values[position * width + channel];
        highest = next;
    }
    y[channel] = sum / total;
}

extern "C" __global__ void relu(float* y, const float* x, int n) {
    FOR_EACH(i, n) y[i] = fmaxf(x[i], 0.0f);
}
