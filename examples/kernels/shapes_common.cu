// Kernels of common kinds, for the benchmark `shapes`. The planner's rules may be fitted to these.
#include "shapes.cuh"

// ---- Linear algebra ----

KERNEL(gemm) {
    int col = GLOBAL(x), row = GLOBAL(y);
    if (col >= n || row >= m) return;
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[row * k + l] * b[l * n + col];
    out[row * n + col] = sum;
}

KERNEL(gemm_x_is_row) {
    int row = GLOBAL(x), col = GLOBAL(y);
    if (row >= n || col >= m) return;
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[row * k + l] * b[l * m + col];
    out[row * m + col] = sum + 0.5f * out[row * m + col];
}

KERNEL(gemm_nt) {
    int col = GLOBAL(x), row = GLOBAL(y);
    if (col >= n || row >= m) return;
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[row * k + l] * b[col * k + l];
    out[row * n + col] = sum;
}

KERNEL(triangular_product) {
    int col = GLOBAL(x), row = GLOBAL(y);
    if (col >= n || row >= m) return;
    float sum = 0;
    for (int l = row; l < m; l++) sum += a[l * m + row] * b[l * n + col];
    out[row * n + col] = sum;
}

KERNEL(batched_product) {
    int batch = GLOBAL(x), row = GLOBAL(y), col = GLOBAL(z);
    if (batch >= n || row >= m || col >= k) return;
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[(batch * m + row) * k + l] * b[l * k + col];
    out[(batch * m + row) * k + col] = sum;
}

KERNEL(mvt_rows) {
    int i = GLOBAL(x);
    if (i < n)
        for (int j = 0; j < m; j++) out[i] += a[i * m + j] * b[j];
}

KERNEL(mvt_columns) {
    int i = GLOBAL(x);
    if (i >= n) return;
    float sum = 0;
    for (int j = 0; j < m; j++) sum += a[j * n + i] * b[j];
    out[i] = sum;
}

// A warp per row.
KERNEL(gemv_warp) {
    int row = GLOBAL(x) / 32, lane = threadIdx.x % 32;
    if (row >= m) return;
    float sum = 0;
    for (int j = lane; j < n; j += 32) sum += a[row * n + j] * b[j];
    sum = warp_sum(sum);
    if (lane == 0) out[row] = sum;
}

KERNEL(rank_one_update) {
    int i = GLOBAL(x), j = GLOBAL(y);
    if (i < n && j < m) out[i * m + j] += a[i] * a[n + j];
}

KERNEL(add_transposed) {
    int j = GLOBAL(x), i = GLOBAL(y);
    if (j < n && i < m) out[i * n + j] = a[i * n + j] + b[j * m + i];
}

// ---- Stencils ----

KERNEL(jacobi_1d) {
    int i = GLOBAL(x);
    if (i > 0 && i < n - 1) out[i] = (a[i - 1] + a[i] + a[i + 1]) / 3;
}

KERNEL(jacobi_2d) {
    int j = GLOBAL(x), i = GLOBAL(y);
    if (i > 0 && i < m - 1 && j > 0 && j < n - 1)
        out[i * n + j] = 0.25f * (a[i * n + j - 1] + a[i * n + j + 1] + a[(i - 1) * n + j] + a[(i + 1) * n + j]);
}

KERNEL(jacobi_2d_x_is_row) {
    int i = GLOBAL(x), j = GLOBAL(y);
    if (i > 0 && i < n - 1 && j > 0 && j < m - 1)
        out[i * m + j] = 0.25f * (a[i * m + j - 1] + a[i * m + j + 1] + a[(i - 1) * m + j] + a[(i + 1) * m + j]);
}

KERNEL(upwind_z_is_inner) {
    int i = GLOBAL(x), j = GLOBAL(y), l = GLOBAL(z);
    if (i >= n || j >= m || l >= k) return;
    int at = (i * m + j) * k + l;
    out[at] = a[at] + a[i ? at - m * k : at] + a[j ? at - k : at] + a[l ? at - 1 : at];
}

// Each thread marches through the planes.
KERNEL(march_planes) {
    int x = GLOBAL(x), y = GLOBAL(y);
    if (x >= n || y >= m) return;
    for (int z = 0; z < k; z++) {
        int at = (z * m + y) * n + x;
        out[at] = a[at] + a[z ? at - n * m : at] + a[y ? at - n : at] + a[x ? at - 1 : at];
    }
}

// ---- Images ----

KERNEL(convolve) {
    int x = GLOBAL(x), y = GLOBAL(y);
    if (x >= n || y >= m) return;
    float sum = 0;
    for (int row = 0; row < k; row++)
        for (int col = 0; col < k; col++)
            sum += b[row * k + col] * a[clamp(y + row - k / 2, m) * n + clamp(x + col - k / 2, n)];
    out[y * n + x] = sum;
}

KERNEL(bilateral) {
    int x = GLOBAL(x), y = GLOBAL(y);
    if (x >= n || y >= m) return;
    float centre = a[y * n + x], sum = 0, weights = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) {
            float value = a[clamp(y + dy, m) * n + clamp(x + dx, n)];
            float weight = __expf(-(dx * dx + dy * dy) / 8.0f - (value - centre) * (value - centre));
            sum += weight * value;
            weights += weight;
        }
    out[y * n + x] = sum / weights;
}

KERNEL(rgb_to_grey) {
    int x = GLOBAL(x), y = GLOBAL(y), at = y * n + x;
    if (x < n && y < m) out[at] = 0.299f * a[3 * at] + 0.587f * a[3 * at + 1] + 0.114f * a[3 * at + 2];
}

KERNEL(upsample) { GRID_STRIDE(y, y, m) GRID_STRIDE(x, x, n) out[y * n + x] = a[y / 2 * (n / 2) + x / 2]; }

KERNEL(flip_x_is_row) { GRID_STRIDE(i, x, n) GRID_STRIDE(j, y, m) out[i * m + j] = a[(n - 1 - i) * m + j]; }

KERNEL(channels_last) {
    int x = GLOBAL(x), y = GLOBAL(y), channel = GLOBAL(z);
    if (x < n && y < m && channel < k) out[(y * n + x) * k + channel] = a[(channel * m + y) * n + x];
}

// ---- Reductions ----

KERNEL(sum_thread_atomics) {
    float sum = 0;
    GRID_STRIDE(i, x, n) sum += a[i];
    atomicAdd(out, sum);
}

KERNEL(dot_warp_atomics) {
    float sum = 0;
    GRID_STRIDE(i, x, n) sum += a[i] * b[i];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

KERNEL(norm_block_atomics) {
    int i = GLOBAL(x);
    float sum = block_reduce<warp_sum>(i < n ? a[i] * a[i] : 0);
    if (threadIdx.x == 0) atomicAdd(out, sum);
}

// Needs a power of two, and 4 B of shared memory per thread. Floats that are not negative are ordered like their bits.
KERNEL(tree_max) {
    extern __shared__ float partial[];
    float most = 0;
    GRID_STRIDE(i, x, n) most = fmaxf(most, a[i] / (b[i] + 1e-6f));
    partial[threadIdx.x] = most;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] = fmaxf(partial[threadIdx.x], partial[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) atomicMax((int*)out, __float_as_int(partial[0]));
}

KERNEL(column_sum_atomics) {
    int col = GLOBAL(x), row = GLOBAL(y);
    if (col < n && row < m) atomicAdd(&out[col], a[row * n + col]);
}

// ---- Scans and histograms ----

KERNEL(scan_each_row) {
    int row = GLOBAL(x);
    if (row >= n) return;
    float sum = 0;
    for (int j = 0; j < m; j++) out[row * m + j] = sum += a[row * m + j];
}

KERNEL(scan_each_column) {
    GRID_STRIDE(col, x, n) {
        float sum = 0;
        for (int i = 0; i < m; i++) out[i * n + col] = sum += a[i * n + col];
    }
}

KERNEL(scan_each_warp) {
    int i = GLOBAL(x);
    float sum = i < n ? a[i] : 0;
    for (int step = 1; step < 32; step *= 2) {
        float left = __shfl_up_sync(~0u, sum, step);
        if (threadIdx.x % 32 >= step) sum += left;
    }
    if (i < n) out[i] = sum;
}

KERNEL(histogram_global) {
    int i = GLOBAL(x);
    if (i < n) atomicAdd(&out[words[i] % 1000], 1);
}

KERNEL(histogram_shared) {
    __shared__ unsigned bins[256];
    BLOCK_STRIDE(bin, 256) bins[bin] = 0;
    __syncthreads();
    GRID_STRIDE(i, x, n) atomicAdd(&bins[words[i] % 256], 1);
    __syncthreads();
    BLOCK_STRIDE(bin, 256) atomicAdd(&out[bin], bins[bin]);
}

// ---- Sparse rows and particles ----

KERNEL(csr_thread) {
    int row = GLOBAL(x);
    if (row >= n) return;
    float sum = 0;
    for (int entry = ROW_START(row); entry < ROW_START(row + 1); entry++) sum += a[entry] * b[COLUMN(entry)];
    out[row] = sum;
}

// A warp per row.
KERNEL(csr_warp) {
    int row = GLOBAL(x) / 32, lane = threadIdx.x % 32;
    if (row >= m) return;
    float sum = 0;
    for (int entry = ROW_START(row) + lane; entry < ROW_START(row + 1); entry += 32) sum += a[entry] * b[COLUMN(entry)];
    sum = warp_sum(sum);
    if (lane == 0) out[row] = sum;
}

// Each of `n` bodies is pulled by the first `m`.
KERNEL(n_body) {
    int i = GLOBAL(x);
    if (i >= n) return;
    const float4* bodies = (const float4*)a;
    float4 self = bodies[i];
    float3 force = {0, 0, 0};
    for (int j = 0; j < m; j++) {
        float4 other = bodies[j];
        float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), pull = other.w * inverse * inverse * inverse;
        force.x += dx * pull, force.y += dy * pull, force.z += dz * pull;
    }
    out[3 * i] = force.x, out[3 * i + 1] = force.y, out[3 * i + 2] = force.z;
}

// 16 B of shared memory per thread.
KERNEL(potential_tiled) {
    extern __shared__ float4 tile[];
    const float4* bodies = (const float4*)a;
    int i = GLOBAL(x);
    float4 self = bodies[min(i, n - 1)];
    float potential = 0;
    for (int first = 0; first < m; first += blockDim.x) {
        int len = min((int)blockDim.x, m - first);
        if (threadIdx.x < len) tile[threadIdx.x] = bodies[first + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < len; j++) {
            float dx = tile[j].x - self.x, dy = tile[j].y - self.y, dz = tile[j].z - self.z;
            potential += tile[j].w * rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        }
        __syncthreads();
    }
    if (i < n) out[i] = potential;
}

// ---- Transformer layers ----

KERNEL(softmax) {
    const float* row = a + blockIdx.x * n;
    float most = 0, sum = 0;
    BLOCK_STRIDE(i, n) most = fmaxf(most, row[i]);
    most = block_reduce<warp_max>(most);
    BLOCK_STRIDE(i, n) sum += expf(row[i] - most);
    sum = block_reduce<warp_sum>(sum);
    BLOCK_STRIDE(i, n) out[blockIdx.x * n + i] = expf(row[i] - most) / sum;
}

// Needs a power of two, and 8 B of shared memory per thread.
KERNEL(layer_norm) {
    extern __shared__ float2 moments[];
    const float* row = a + blockIdx.x * n;
    int t = threadIdx.x;
    float2 mine = {0, 0};
    BLOCK_STRIDE(i, n) mine.x += row[i], mine.y += row[i] * row[i];
    moments[t] = mine;
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (t < half) moments[t].x += moments[t + half].x, moments[t].y += moments[t + half].y;
        __syncthreads();
    }
    float mean = moments[0].x / n, scale = rsqrtf(moments[0].y / n - mean * mean);
    BLOCK_STRIDE(i, n) out[blockIdx.x * n + i] = (row[i] - mean) * scale * b[i];
}

KERNEL(embedding) { BLOCK_STRIDE(i, n) out[blockIdx.x * n + i] = a[words[blockIdx.x] % 8192 * n + i] + b[i]; }

// Heads have 64 values.
KERNEL(attention_scores) {
    int key = GLOBAL(x), query = GLOBAL(y), head = GLOBAL(z);
    if (key >= n || query >= m || head >= k) return;
    float sum = 0;
    if (key <= query)
        for (int d = 0; d < 64; d++) sum += a[(head * m + query) * 64 + d] * b[(head * n + key) * 64 + d];
    out[(head * m + query) * n + key] = sum / 8;
}

KERNEL(gelu) {
    GRID_STRIDE(i, x, n) {
        float x = a[i];
        out[i] = 0.5f * x * (1 + tanhf(0.7978846f * (x + 0.044715f * x * x * x)));
    }
}

KERNEL(residual_in_place) { GRID_STRIDE(i, x, n) out[i] += a[i]; }

KERNEL(bias_relu) {
    int i = GLOBAL(x);
    if (i < n) out[i] = fmaxf(a[i] - b[i % 768], 0);
}
