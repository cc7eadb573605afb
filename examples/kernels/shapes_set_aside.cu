// The kernels of the benchmark `shapes` that the planner's rules are not fitted to. Do not read or time them while changing a rule.
#include "shapes.cuh"

// ---- Linear algebra and graphs ----

KERNEL(syr2k) {
    int j = GLOBAL(x), i = GLOBAL(y);
    if (i >= m || j >= n) return;
    out[i * n + j] *= 0.5f;
    for (int l = 0; l < k; l++) out[i * n + j] += a[i * k + l] * b[j * k + l] + b[i * k + l] * a[j * k + l];
}

KERNEL(manhattan_distances) {
    int i = GLOBAL(x), j = GLOBAL(y);
    if (i >= n || j >= m) return;
    float sum = 0;
    for (int d = 0; d < k; d++) sum += fabsf(a[i * k + d] - b[d * m + j]);
    out[i * m + j] = sum;
}

// One step of Floyd and Warshall's algorithm, through the node `k`.
KERNEL(shortest_paths) {
    int from = GLOBAL(x), to = GLOBAL(y);
    if (from < n && to < m) out[from * m + to] = fminf(a[from * m + to], a[from * m + k] + a[k * m + to]);
}

// Every row has `m` entries, which are stored by columns.
KERNEL(ell_product) {
    int row = GLOBAL(x);
    if (row >= n) return;
    float sum = 0;
    for (int j = 0; j < m; j++) sum += a[j * n + row] * b[COLUMN(j * n + row)];
    out[row] = sum;
}

// ---- Stencils and images ----

KERNEL(heat_step) {
    int x = GLOBAL(x), y = GLOBAL(y), at = y * n + x;
    if (x >= n || y >= m) return;
    float across = a[y * n + clamp(x - 1, n)] + a[y * n + clamp(x + 1, n)] - 2 * a[at];
    float down = a[clamp(y - 1, m) * n + x] + a[clamp(y + 1, m) * n + x] - 2 * a[at];
    out[at] = a[at] + 0.1f * (b[at] + across + 0.5f * down + (80 - a[at]) / 16);
}

// An image of `n` values, stored in columns of `m`.
KERNEL(diffusion_coefficient) {
    int i = GLOBAL(x), row = i % m, col = i / m;
    if (i >= n) return;
    float centre = a[i] + 1;
    float up = a[col * m + clamp(row - 1, m)] - a[i], down = a[col * m + clamp(row + 1, m)] - a[i];
    float left = a[clamp(col - 1, n / m) * m + row] - a[i], right = a[clamp(col + 1, n / m) * m + row] - a[i];
    float gradient = (up * up + down * down + left * left + right * right) / (centre * centre);
    out[i] = 1 / (1 + gradient / (2 + 0.25f * (up + down + left + right) / centre));
}

KERNEL(wave_3d) {
    int x = GLOBAL(x), y = GLOBAL(y), z = GLOBAL(z);
    if (x >= n || y >= m || z >= k) return;
    auto at = [&](int dx, int dy, int dz) { return a[(clamp(z + dz, k) * m + clamp(y + dy, m)) * n + clamp(x + dx, n)]; };
    float sum = 0;
    for (int r = 1; r <= 2; r++)
        sum += (at(-r, 0, 0) + at(r, 0, 0) + at(0, -r, 0) + at(0, r, 0) + at(0, 0, -r) + at(0, 0, r)) / r;
    out[(z * m + y) * n + x] = at(0, 0, 0) + b[(z * m + y) * n + x] * sum;
}

// From an image of the same size, of which it shows three quarters each way.
KERNEL(bilinear_zoom) {
    GRID_STRIDE(y, y, m) GRID_STRIDE(x, x, n) {
        float u = 0.75f * x, v = 0.75f * y;
        const float* corner = a + (int)v * n + (int)u;
        u -= floorf(u), v -= floorf(v);
        out[y * n + x] = (1 - v) * ((1 - u) * corner[0] + u * corner[1]) + v * ((1 - u) * corner[n] + u * corner[n + 1]);
    }
}

// ---- Finance and geometry ----

KERNEL(call_prices) {
    GRID_STRIDE(i, x, n) {
        float price = 20 + 10 * a[i], strike = 20 + 10 * b[i], years = 1 + a[n + i], spread = 0.3f * sqrtf(years);
        float d = (logf(price / strike) + 0.065f * years) / spread;
        out[i] = price / (1 + expf(-1.7f * d)) - strike * expf(-0.02f * years) / (1 + expf(-1.7f * (d - spread)));
    }
}

KERNEL(distances_to_place) {
    int i = GLOBAL(x);
    if (i >= n) return;
    float north = a[2 * i] - 2, east = a[2 * i + 1] - 3;
    out[i] = sqrtf(north * north + east * east);
}

// Each path has `m` points in a plane.
KERNEL(path_lengths) {
    int path = GLOBAL(x);
    if (path >= n) return;
    const float2* points = (const float2*)a + path * m;
    float length = 0;
    for (int j = 1; j < m; j++) length += hypotf(points[j].x - points[j - 1].x, points[j].y - points[j - 1].y);
    out[path] = length;
}

// ---- Neural networks ----

// Windows of `k` places from each of `m` channels. `n` counts the values that go out.
KERNEL(unfold) {
    int i = GLOBAL(x), tap = i % k, channel = i / k % m, place = i / k / m;
    if (i < n) out[i] = a[channel * (n / k / m + k) + place + tap];
}

KERNEL(average_pool) {
    int x = GLOBAL(x), y = GLOBAL(y), channel = GLOBAL(z);
    if (x >= n || y >= m || channel >= k) return;
    float sum = 0;
    for (int dy = 0; dy < 3; dy++)
        for (int dx = 0; dx < 3; dx++) sum += a[(channel * (m + 2) + y + dy) * (n + 2) + x + dx];
    out[(channel * m + y) * n + x] = sum / 9;
}

KERNEL(adamw_step) {
    int i = GLOBAL(x);
    if (i >= n) return;
    float gradient = a[i], mean = 0.9f * a[n + i] + 0.1f * gradient, square = 0.99f * a[2 * n + i] + 0.01f * gradient * gradient;
    out[i] -= 0.01f * (mean / (sqrtf(square) + 0.1f) + 0.1f * out[i]);
}

// From (token, head, value) to (head, token, value), with `m` heads of `k` values.
KERNEL(split_heads) {
    GRID_STRIDE(i, x, n) {
        int tokens = n / (m * k), value = i % k, token = i / k % tokens, head = i / k / tokens;
        out[i] = a[(token * m + head) * k + value];
    }
}

// Rows of `m` values are added to a table of `k` rows.
KERNEL(embedding_gradient) {
    int i = GLOBAL(x);
    if (i < n) atomicAdd(&out[words[i / m] % k * m + i % m], a[i]);
}

// A warp per row.
KERNEL(log_softmax) {
    int row = GLOBAL(x) / 32, lane = threadIdx.x % 32;
    if (row >= m) return;
    float most = 0, sum = 0;
    for (int i = lane; i < n; i += 32) most = fmaxf(most, a[row * n + i]);
    most = warp_max(most);
    for (int i = lane; i < n; i += 32) sum += expf(a[row * n + i] - most);
    float shift = most + logf(warp_sum(sum));
    for (int i = lane; i < n; i += 32) out[row * n + i] = a[row * n + i] - shift;
}

// ---- Reductions ----

// Needs a power of two, and 4 B of shared memory per thread.
KERNEL(scale_by_largest) {
    extern __shared__ float largest[];
    int t = threadIdx.x, first = blockIdx.x * n;
    largest[t] = 0;
    BLOCK_STRIDE(i, n) largest[t] = fmaxf(largest[t], fabsf(a[first + i]));
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half >>= 1) {
        if (t < half) largest[t] = fmaxf(largest[t], largest[t + half]);
        __syncthreads();
    }
    BLOCK_STRIDE(i, n) out[first + i] = 127 * a[first + i] / largest[0];
}

KERNEL(cosine_similarity) {
    float dot = 0, left = 0, right = 0;
    BLOCK_STRIDE(i, n) {
        float x = a[blockIdx.x * n + i], y = b[blockIdx.x * n + i];
        dot += x * y, left += x * x, right += y * y;
    }
    dot = block_reduce<warp_sum>(dot), left = block_reduce<warp_sum>(left), right = block_reduce<warp_sum>(right);
    if (threadIdx.x == 0) out[blockIdx.x] = dot * rsqrtf(left * right);
}

KERNEL(squared_error) {
    float sum = 0;
    GRID_STRIDE(i, x, n) sum += (a[i] - b[i]) * (a[i] - b[i]);
    sum = block_reduce<warp_sum>(sum);
    if (threadIdx.x == 0) atomicAdd(out, sum);
}
