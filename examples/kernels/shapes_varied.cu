// Kernels of varied kinds, for the benchmark `shapes`. The planner's rules may be fitted to these.
#include "shapes.cuh"

// ---- Linear algebra ----

KERNEL(syrk) {
    int j = GLOBAL(x), i = GLOBAL(y);
    if (i < m && j < n) {
        out[i * n + j] *= 0.5f;
        for (int l = 0; l < k; l++) out[i * n + j] += a[i * k + l] * a[j * k + l];
    }
}

KERNEL(gemm_tn) {
    int row = GLOBAL(x), col = GLOBAL(y);
    if (row >= n || col >= m) return;
    float sum = 0;
    for (int l = 0; l < k; l++) sum += a[l * n + row] * b[l * m + col];
    out[row * m + col] = sum;
}

KERNEL(gesummv) {
    int i = GLOBAL(x);
    if (i >= n) return;
    const float* x = a + n * m;
    float first = 0, second = 0;
    for (int j = 0; j < m; j++) {
        first += a[i * m + j] * x[j];
        second += b[i * m + j] * x[j];
    }
    out[i] = 2 * first + 3 * second;
}

KERNEL(column_deviation) {
    int j = GLOBAL(x);
    if (j >= n) return;
    float mean = 0, squares = 0;
    for (int i = 0; i < m; i++) mean += a[i * n + j];
    mean /= m;
    for (int i = 0; i < m; i++) squares += (a[i * n + j] - mean) * (a[i * n + j] - mean);
    out[j] = sqrtf(squares / m);
}

// ---- Stencils and images ----

KERNEL(fdtd_hz) {
    int i = GLOBAL(x), j = GLOBAL(y);
    const float *ex = a, *ey = a + n * m;
    if (i < n - 1 && j < m - 1)
        out[i * m + j] -= 0.7f * (ex[i * m + j + 1] - ex[i * m + j] + ey[(i + 1) * m + j] - ey[i * m + j]);
}

KERNEL(box_27) {
    int i = GLOBAL(x), j = GLOBAL(y), l = GLOBAL(z);
    if (i >= n || j >= m || l >= k) return;
    float sum = 0;
    for (int di = -1; di <= 1; di++)
        for (int dj = -1; dj <= 1; dj++)
            for (int dl = -1; dl <= 1; dl++) sum += a[(clamp(i + di, n) * m + clamp(j + dj, m)) * k + clamp(l + dl, k)];
    out[(i * m + j) * k + l] = sum / 27;
}

KERNEL(sobel) {
    int x = GLOBAL(x), y = GLOBAL(y);
    if (x >= n || y >= m) return;
    auto at = [&](int dx, int dy) { return a[clamp(y + dy, m) * n + clamp(x + dx, n)]; };
    float gx = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
    float gy = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
    out[y * n + x] = sqrtf(gx * gx + gy * gy);
}

KERNEL(rotate_rgb) {
    int x = GLOBAL(x), y = GLOBAL(y);
    if (x < n && y < m)
        for (int c = 0; c < 3; c++) out[(x * m + m - 1 - y) * 3 + c] = a[(y * n + x) * 3 + c];
}

KERNEL(dilate_columns) {
    GRID_STRIDE(y, y, m) GRID_STRIDE(x, x, n) {
        float most = 0;
        for (int dy = -k; dy <= k; dy++) most = fmaxf(most, a[clamp(y + dy, m) * n + x]);
        out[y * n + x] = most;
    }
}

KERNEL(max_pool) {
    int x = GLOBAL(x), y = GLOBAL(y), channel = GLOBAL(z);
    if (x >= n || y >= m || channel >= k) return;
    const float* corner = a + (channel * 2 * m + 2 * y) * 2 * n + 2 * x;
    out[(channel * m + y) * n + x] = fmaxf(fmaxf(corner[0], corner[1]), fmaxf(corner[2 * n], corner[2 * n + 1]));
}

// ---- Reductions, scans and histograms ----

KERNEL(error_sums) {
    float absolute = 0, larger = 0;
    GRID_STRIDE(i, x, n) {
        absolute += fabsf(a[i] - b[i]);
        larger += fmaxf(a[i], b[i]);
    }
    atomicAdd(&out[0], absolute);
    atomicAdd(&out[1], larger);
}

KERNEL(points_in_circle) {
    int i = GLOBAL(x);
    unsigned inside = __ballot_sync(~0u, i < n && a[i] * a[i] + b[i] * b[i] < 1);
    if (threadIdx.x % 32 == 0) atomicAdd(out, __popc(inside));
}

// Needs a power of two, and 4 B of shared memory per thread.
KERNEL(tree_dot) {
    extern __shared__ float partial[];
    int i = GLOBAL(x), t = threadIdx.x;
    partial[t] = i < n ? a[i] * b[i] : 0;
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2) {
        if (t % (2 * step) == 0) partial[t] += partial[t + step];
        __syncthreads();
    }
    if (t == 0) atomicAdd(out, partial[0]);
}

// 4 B of shared memory per thread.
KERNEL(row_scan) {
    extern __shared__ float scan[];
    int t = threadIdx.x, row = blockIdx.x;
    float carry = 0;
    for (int first = 0; first < n; first += blockDim.x) {
        scan[t] = first + t < n ? a[row * n + first + t] : 0;
        __syncthreads();
        for (int step = 1; step < blockDim.x; step *= 2) {
            float left = t >= step ? scan[t - step] : 0;
            __syncthreads();
            scan[t] += left;
            __syncthreads();
        }
        if (first + t < n) out[row * n + first + t] = carry + scan[t];
        carry += scan[blockDim.x - 1];
        __syncthreads();
    }
}

KERNEL(joint_histogram) {
    __shared__ unsigned bins[64 * 64];
    BLOCK_STRIDE(bin, 64 * 64) bins[bin] = 0;
    __syncthreads();
    GRID_STRIDE(i, x, n) atomicAdd(&bins[(int)(a[i] * 64) * 64 + (int)(b[i] * 64)], 1);
    __syncthreads();
    BLOCK_STRIDE(bin, 64 * 64) atomicAdd(&out[bin], bins[bin]);
}

// ---- Sparse rows and particles ----

KERNEL(page_rank) {
    GRID_STRIDE(page, x, n) {
        float rank = 0;
        for (int link = ROW_START(page); link < ROW_START(page + 1); link++) rank += b[COLUMN(link)];
        out[page] = 0.15f + 0.85f * rank;
    }
}

KERNEL(sparse_times_dense) {
    int row = GLOBAL(x), col = GLOBAL(y);
    if (row >= n || col >= m) return;
    float sum = 0;
    for (int entry = ROW_START(row); entry < ROW_START(row + 1); entry++) sum += a[entry] * b[COLUMN(entry) * m + col];
    out[row * m + col] = sum;
}

KERNEL(nearest_centroid) {
    int point = GLOBAL(x);
    if (point >= n) return;
    float nearest = INFINITY;
    for (int centroid = 0; centroid < m; centroid++) {
        float distance = 0;
        for (int d = 0; d < k; d++) {
            float delta = a[point * k + d] - b[centroid * k + d];
            distance += delta * delta;
        }
        nearest = fminf(nearest, distance);
    }
    out[point] = nearest;
}

KERNEL(coulomb_map) {
    int x = GLOBAL(x), y = GLOBAL(y);
    if (x >= n || y >= m) return;
    float energy = 0;
    for (int atom = 0; atom < k; atom++) {
        float dx = (float)x / n - a[3 * atom], dy = (float)y / m - a[3 * atom + 1], dz = 0.1f + a[3 * atom + 2];
        energy += b[atom] * rsqrtf(dx * dx + dy * dy + dz * dz);
    }
    out[y * n + x] = energy;
}

// ---- Transformer layers ----

KERNEL(cross_entropy) {
    const float* logits = a + blockIdx.x * n;
    float most = 0, sum = 0;
    BLOCK_STRIDE(i, n) most = fmaxf(most, logits[i]);
    most = block_reduce<warp_max>(most);
    BLOCK_STRIDE(i, n) sum += expf(logits[i] - most);
    sum = block_reduce<warp_sum>(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = most + logf(sum) - logits[words[blockIdx.x] % n];
}

// A warp per row.
KERNEL(unit_rows) {
    int row = GLOBAL(x) / 32, lane = threadIdx.x % 32;
    if (row >= m) return;
    float squares = 0;
    for (int i = lane; i < n; i += 32) squares += a[row * n + i] * a[row * n + i];
    float scale = rsqrtf(warp_sum(squares));
    for (int i = lane; i < n; i += 32) out[row * n + i] = a[row * n + i] * scale;
}

// An item is a pair of values, of which a position has 64.
KERNEL(rotary_embedding) {
    int pair = GLOBAL(x);
    if (pair >= n) return;
    float angle = pair / 64 % 128 * powf(10000, -(pair % 64) / 64.0f), c = cosf(angle), s = sinf(angle);
    float first = a[2 * pair], second = a[2 * pair + 1];
    out[2 * pair] = first * c - second * s;
    out[2 * pair + 1] = first * s + second * c;
}

KERNEL(causal_values) {
    int d = GLOBAL(x), t = GLOBAL(y), head = GLOBAL(z);
    if (d >= n || t >= m || head >= k) return;
    float sum = 0;
    for (int s = 0; s <= t; s++) sum += a[(head * m + t) * m + s] * b[(head * m + s) * n + d];
    out[(head * m + t) * n + d] = sum;
}

KERNEL(swiglu) { GRID_STRIDE(i, x, n) out[i] = a[i] / (1 + __expf(-a[i])) * b[i]; }

KERNEL(rmsprop_step) { GRID_STRIDE(i, x, n) out[i] -= 0.1f * a[i] / (sqrtf(a[n + i]) + 0.1f); }

KERNEL(collatz_steps) {
    GRID_STRIDE(i, x, n) {
        int steps = 0;
        for (unsigned long long value = i + 1; value != 1; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
        out[i] = steps;
    }
}
