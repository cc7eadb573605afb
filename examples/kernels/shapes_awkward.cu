// Kernels whose best shape depends much on their sizes, for the benchmark `shapes`. The planner's rules may be fitted to these.
#include "shapes.cuh"

// ---- Trees of barriers. Each needs 4 B of shared memory per thread, and all but the scan a power of two ----

template <typename Combine>
__device__ float tree(float value, Combine combine) {
    extern __shared__ float nodes[];
    int t = threadIdx.x;
    __syncthreads();
    nodes[t] = value;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (t < half) nodes[t] = combine(nodes[t], nodes[t + half]);
    }
    __syncthreads();
    return nodes[0];
}

__device__ float tree_sum(float value) {
    return tree(value, [](float x, float y) { return x + y; });
}

KERNEL(tree_softmax) {
    const float* row = a + blockIdx.x * n;
    float *result = out + blockIdx.x * n, most = 0, sum = 0;
    BLOCK_STRIDE(i, n) most = fmaxf(most, row[i]);
    most = tree(most, [](float x, float y) { return fmaxf(x, y); });
    BLOCK_STRIDE(i, n) result[i] = expf(row[i] - most);
    BLOCK_STRIDE(i, n) sum += result[i];
    sum = tree_sum(sum);
    BLOCK_STRIDE(i, n) result[i] = result[i] / sum * n;
}

KERNEL(tree_row_sum) {
    float sum = 0;
    BLOCK_STRIDE(i, n) sum += a[blockIdx.x * n + i];
    sum = tree_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

// A tree over one item for each thread. The sum is never negative, so the result does not depend on the block.
KERNEL(tree_of_items) {
    int i = GLOBAL(x);
    float sum = tree_sum(i < n ? a[i] : 0);
    if (i < n) out[i] = sum < 0 ? sum : a[i];
}

KERNEL(running_max) {
    extern __shared__ float partial[];
    int t = threadIdx.x, row = blockIdx.x;
    float carry = 0;
    for (int first = 0; first < n; first += blockDim.x) {
        float most = first + t < n ? a[row * n + first + t] : 0;
        for (int step = 1; step < blockDim.x; step *= 2) {
            partial[t] = most;
            __syncthreads();
            if (t >= step) most = fmaxf(most, partial[t - step]);
            __syncthreads();
        }
        if (first + t < n) out[row * n + first + t] = fmaxf(carry, most);
        partial[t] = most;
        __syncthreads();
        carry = fmaxf(carry, partial[blockDim.x - 1]);
        __syncthreads();
    }
}

// ---- A thread for each of `n` rows of `m` ----

KERNEL(thread_layer_norm) {
    int i = GLOBAL(x);
    if (i >= n) return;
    const float* row = a + i * m;
    float mean = 0, squares = 0;
    for (int j = 0; j < m; j++) mean += row[j];
    mean /= m;
    for (int j = 0; j < m; j++) squares += (row[j] - mean) * (row[j] - mean);
    float scale = rsqrtf(squares / m + 1e-5f);
    for (int j = 0; j < m; j++) out[i * m + j] = (row[j] - mean) * scale * b[j];
}

KERNEL(thread_softmax) {
    int i = GLOBAL(x);
    if (i >= n) return;
    float most = 0, sum = 0;
    for (int j = 0; j < m; j++) most = fmaxf(most, a[i * m + j]);
    for (int j = 0; j < m; j++) sum += out[i * m + j] = expf(a[i * m + j] - most);
    for (int j = 0; j < m; j++) out[i * m + j] /= sum;
}

KERNEL(rows_to_columns) {
    int i = GLOBAL(x);
    if (i < n)
        for (int j = 0; j < m; j++) out[j * n + i] = a[i * m + j];
}

KERNEL(thread_row_sum) {
    GRID_STRIDE(i, x, n) {
        float sum = 0;
        for (int j = 0; j < m; j++) sum += a[i * m + j];
        out[i] = sum;
    }
}

// ---- Long rows ----

// A warp per row.
KERNEL(warp_layer_norm) {
    int row = GLOBAL(x) / 32, lane = threadIdx.x % 32;
    if (row >= m) return;
    const float* x = a + row * n;
    float sum = 0, squares = 0;
    for (int i = lane; i < n; i += 32) sum += x[i];
    float mean = warp_sum(sum) / n;
    for (int i = lane; i < n; i += 32) squares += (x[i] - mean) * (x[i] - mean);
    float scale = rsqrtf(warp_sum(squares) / n + 1e-5f);
    for (int i = lane; i < n; i += 32) out[row * n + i] = (x[i] - mean) * scale * b[i];
}

KERNEL(softmax_backward) {
    int first = blockIdx.x * n;
    float dot = 0;
    BLOCK_STRIDE(i, n) dot += a[first + i] * b[first + i];
    dot = block_reduce<warp_sum>(dot) / n;
    BLOCK_STRIDE(i, n) out[first + i] = a[first + i] * (b[first + i] - dot);
}

// A block for each of `m` columns.
KERNEL(bias_gradient) {
    float sum = 0;
    BLOCK_STRIDE(i, n) sum += a[i * m + blockIdx.x];
    sum = block_reduce<warp_sum>(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

// ---- Strides and loop counts that are arguments ----

KERNEL(linear_layer) {
    int token = GLOBAL(x), channel = GLOBAL(y);
    if (token >= n || channel >= m) return;
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[token * k + l] * b[channel * k + l];
    out[token * m + channel] = sum;
}

// `k` is the stride of `x`: 1, or `m` if `y` is contiguous.
KERNEL(scale_view) {
    int x = GLOBAL(x), y = GLOBAL(y), at = x * k + y * (k == 1 ? n : 1);
    if (x < n && y < m) out[at] = 2 * a[at];
}

KERNEL(every_kth) { GRID_STRIDE(i, x, n) out[i] = a[i * k]; }

KERNEL(fir_filter) {
    int i = GLOBAL(x);
    if (i >= n) return;
    float sum = 0;
    for (int tap = 0; tap < k; tap++) sum += b[tap] * a[i + tap];
    out[i] = sum;
}

KERNEL(newton_steps) {
    GRID_STRIDE(i, x, n) {
        float square = a[i] + 1, root = 1;
        for (int step = 0; step < k; step++) root = 0.5f * (root + __fdividef(square, root));
        out[i] = root;
    }
}

KERNEL(sum_middle_axis) {
    int inner = GLOBAL(x), outer = GLOBAL(y);
    if (inner >= n || outer >= m) return;
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[(outer * k + l) * n + inner];
    out[outer * n + inner] = sum;
}

// `k` channels of `m` places come in, and there is a thread for each place of each channel that goes out.
KERNEL(flat_convolution) {
    int i = GLOBAL(x), channel = i / m, place = i % m;
    if (i >= n) return;
    float sum = 0;
    for (int tap = 0; tap < 3; tap++)
        for (int from = 0; from < k; from++) sum += a[from * (m + 2) + place + tap] * b[(channel * k + from) * 3 + tap];
    out[i] = sum;
}
