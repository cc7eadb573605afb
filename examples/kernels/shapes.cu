// The kernels of the benchmark `shapes`. Each is right for any block of whole warps, and all take the same arguments:
// two inputs of random floats from 0 to 1, one of random words, the output, and the extent.
#include <cuda_fp16.h>

#define KERNEL(name)                                                                                   \
    extern "C" __global__ void name(const float* __restrict__ a, const float* __restrict__ b,          \
                                    const unsigned* __restrict__ words, float* __restrict__ out,       \
                                    unsigned width, unsigned height, unsigned depth)

// The sum of one value from each thread, for every thread of the block.
__device__ float block_total(float value) {
    __shared__ float per_warp[32];
    unsigned lane = threadIdx.x % 32;
    for (int step = 1; step < 32; step *= 2) value += __shfl_xor_sync(~0u, value, step);
    __syncthreads();
    if (lane == 0) per_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = lane * 32 < blockDim.x ? per_warp[lane] : 0;
    for (int step = 1; step < 32; step *= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}

// ---- One dimension, with a grid-stride loop over `width` items ----

#define FOR_EACH(i) \
    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < width; i += (size_t)gridDim.x * blockDim.x)

// Streaming.

KERNEL(axpy) { FOR_EACH(i) out[i] = 3 * a[i] + b[i]; }

KERNEL(constant) { FOR_EACH(i) out[i] = 7; }

// An item is four floats.
KERNEL(copy_vec4) { FOR_EACH(i) reinterpret_cast<float4*>(out)[i] = reinterpret_cast<const float4*>(a)[i]; }

KERNEL(round_to_half) { FOR_EACH(i) out[i] = __half2float(__float2half(a[i])); }

KERNEL(lookup) { FOR_EACH(i) out[i] = a[words[i] % width]; }

// Swaps the two inner axes of a tensor of shape (n, 16, 32). The sizes are not constants to the compiler.
KERNEL(swap_axes) {
    unsigned inner = 32 * height, middle = 16 * depth;
    FOR_EACH(i) {
        unsigned at = i, matrix = at / (inner * middle), within = at % (inner * middle);
        out[i] = a[matrix * inner * middle + within % middle * inner + within / middle];
    }
}

KERNEL(five_point) {
    FOR_EACH(i) {
        bool inside = i >= 512 && i + 512 < width;
        out[i] = inside ? a[i - 512] + a[i - 1] + a[i] + a[i + 1] + a[i + 512] : 0;
    }
}

// Compute-bound.

KERNEL(swish) { FOR_EACH(i) out[i] = a[i] / (1 + expf(-a[i])) * tanhf(b[i]); }

KERNEL(polynomial) {
    FOR_EACH(i) {
        float x = a[i], sum = 0;
        for (int term = 0; term < 200; term++) sum = fmaf(sum, x, 0.5f);
        out[i] = sum;
    }
}

KERNEL(great_circle) {
    FOR_EACH(i) {
        float across = sinf(a[i] / 2), along = sinf(b[i] / 2);
        out[i] = 2 * asinf(sqrtf(across * across + cosf(a[i]) * cosf(b[i]) * along * along));
    }
}

// Divergent.

// Rounding is spelled out, so that the CPU counts the same steps.
KERNEL(mandelbrot) {
    FOR_EACH(i) {
        float re0 = fmaf(i % 512, 2.5f / 512, -2), im0 = fmaf(__fdiv_rn(i, width), 2.5f, -1.25f), re = 0, im = 0;
        int steps = 0;
        while (steps < 128 && fmaf(re, re, __fmul_rn(im, im)) < 4) {
            float next = fmaf(re, re, fmaf(-im, im, re0));
            im = fmaf(2 * re, im, im0);
            re = next;
            steps++;
        }
        out[i] = steps;
    }
}

// Mostly short sums, with a long one for about one run of 32 items in a hundred.
KERNEL(uneven_sums) {
    FOR_EACH(i) {
        unsigned terms = words[i / 32] % 100 == 0 ? 200 : words[i] % 6;
        float sum = 0;
        for (unsigned k = 0; k < terms; k++) sum += a[(unsigned)(i + 37 * k) % width];
        out[i] = sum;
    }
}

// Register-heavy: a ring of values that is smoothed a few times. `depth` keeps the loop from being unrolled.
template <int RING>
__device__ float smooth_ring(float start, float slope, unsigned passes) {
    float ring[RING], sum = 0;
#pragma unroll
    for (int k = 0; k < RING; k++) ring[k] = start + slope * k;
#pragma unroll 1
    for (unsigned pass = 0; pass < passes; pass++) {
#pragma unroll
        for (int k = 0; k < RING; k++) ring[k] = 0.75f * ring[k] + 0.25f * ring[(k + 3) % RING];
    }
#pragma unroll
    for (int k = 0; k < RING; k++) sum += ring[k];
    return sum;
}

KERNEL(ring_44) { FOR_EACH(i) out[i] = smooth_ring<44>(a[i], b[i], 4 * depth); }

KERNEL(ring_112) { FOR_EACH(i) out[i] = smooth_ring<112>(a[i], b[i], 3 * depth); }

// Reductions.

KERNEL(inner_product) {
    float sum = 0;
    FOR_EACH(i) sum += a[i] * b[i];
    sum = block_total(sum);
    if (threadIdx.x == 0) atomicAdd(out, sum);
}

// 4 B of shared memory per thread.
KERNEL(tree_total) {
    extern __shared__ float tree[];
    float sum = 0;
    FOR_EACH(i) sum += a[i];
    tree[threadIdx.x] = sum;
    for (unsigned live = blockDim.x; live > 1; live = (live + 1) / 2) {
        __syncthreads();
        if (threadIdx.x < live / 2) tree[threadIdx.x] += tree[threadIdx.x + (live + 1) / 2];
    }
    if (threadIdx.x == 0) atomicAdd(out, tree[0]);
}

// Histograms, with 4 B of shared memory per bin.
template <unsigned BINS>
__device__ void count(const unsigned* words, float* out, unsigned width) {
    extern __shared__ unsigned counts[];
    for (unsigned bin = threadIdx.x; bin < BINS; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();
    FOR_EACH(i) atomicAdd(&counts[words[i] % BINS], 1);
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < BINS; bin += blockDim.x)
        if (counts[bin]) atomicAdd(&out[bin], counts[bin]);
}

KERNEL(count_512) { count<512>(words, out, width); }

KERNEL(count_16384) { count<16384>(words, out, width); }

// Shared memory as a table per thread: 128 B each.
KERNEL(private_table) {
    extern __shared__ float tables[];
    float* table = tables + threadIdx.x;
    FOR_EACH(i) {
        float entry = a[i], step = b[i], sum = 0;
        for (int k = 0; k < 32; k++) table[k * blockDim.x] = entry += step;
        unsigned pick = words[i];
        for (int k = 0; k < 32; k++, pick = pick * 13 + 7) sum += table[pick % 32 * blockDim.x];
        out[i] = sum;
    }
}

// Each item against the first 512, which the block loads in tiles: 4 B of shared memory per thread.
KERNEL(kernel_density) {
    extern __shared__ float tile[];
    for (size_t first = (size_t)blockIdx.x * blockDim.x; first < width; first += (size_t)gridDim.x * blockDim.x) {
        size_t i = first + threadIdx.x;
        float mine = i < width ? a[i] : 0, density = 0;
        for (unsigned done = 0; done < 512; done += blockDim.x) {
            unsigned len = min(blockDim.x, 512 - done);
            __syncthreads();
            if (threadIdx.x < len) tile[threadIdx.x] = b[done + threadIdx.x];
            __syncthreads();
            for (unsigned k = 0; k < len; k++) density += rsqrtf(1 + (tile[k] - mine) * (tile[k] - mine));
        }
        if (i < width) out[i] = density;
    }
}

// ---- Two and three dimensions, with one thread per item ----

#define THIS_ITEM                                             \
    int x = blockIdx.x * blockDim.x + threadIdx.x;            \
    int y = blockIdx.y * blockDim.y + threadIdx.y;            \
    int z = blockIdx.z * blockDim.z + threadIdx.z;            \
    if (x >= width || y >= height || z >= depth) return;      \
    unsigned at = (z * height + y) * width + x

__device__ unsigned clamped(int index, unsigned len) { return min(max(index, 0), (int)len - 1); }

KERNEL(box_5x5) {
    THIS_ITEM;
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) sum += a[clamped(y + dy, height) * width + clamped(x + dx, width)];
    out[at] = sum;
}

KERNEL(scale_columns) {
    THIS_ITEM;
    out[at] = a[at] * b[x];
}

// (height x 48) times (48 x width).
KERNEL(thin_product) {
    THIS_ITEM;
    float sum = 0;
    for (int k = 0; k < 48; k++) sum += a[y * 48 + k] * b[k * width + x];
    out[at] = sum;
}

// Writes columns, so it is the one kernel here without row-major access.
KERNEL(transpose) {
    THIS_ITEM;
    out[x * height + y] = a[at];
}

KERNEL(seven_point) {
    THIS_ITEM;
    auto near = [&](int dx, int dy, int dz) {
        return a[(clamped(z + dz, depth) * height + clamped(y + dy, height)) * width + clamped(x + dx, width)];
    };
    out[at] = a[at] + near(-1, 0, 0) + near(1, 0, 0) + near(0, -1, 0) + near(0, 1, 0) + near(0, 0, -1) + near(0, 0, 1);
}

KERNEL(scale_layers) {
    THIS_ITEM;
    out[at] = a[at] * b[z];
}

// ---- One block per row: `height` rows of `width` ----

#define FOR_ROW(i) \
    for (size_t row = (size_t)blockIdx.x * width, i = row + threadIdx.x; i < row + width; i += blockDim.x)

KERNEL(rms_norm) {
    float squares = 0;
    FOR_ROW(i) squares += a[i] * a[i];
    float scale = rsqrtf(block_total(squares) / width);
    FOR_ROW(i) out[i] = a[i] * scale * b[i - row];
}

KERNEL(standardize) {
    float sum = 0, squares = 0;
    FOR_ROW(i) sum += a[i];
    float mean = block_total(sum) / width;
    FOR_ROW(i) squares += (a[i] - mean) * (a[i] - mean);
    float scale = rsqrtf(block_total(squares) / width);
    FOR_ROW(i) out[i] = (a[i] - mean) * scale + 4;
}

KERNEL(matrix_vector) {
    float sum = 0;
    FOR_ROW(i) sum += a[i] * b[i - row];
    sum = block_total(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}
