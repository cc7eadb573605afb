// c = a * b for row-major matrices of any size. A block of 16x16 threads computes a tile of BM rows and BN columns, and
// takes BK steps of the sum at a time.
template <int BM, int BN, int BK>
__global__ void __launch_bounds__(256) gemm(const float* __restrict__ a, const float* __restrict__ b,
                                            float* __restrict__ c, int m, int n, int k) {
    constexpr int TM = BM / 16, TN = BN / 16;
    __shared__ float from_a[BK][BM + 1], from_b[BK][BN];
    int tid = threadIdx.y * 16 + threadIdx.x, top = blockIdx.y * BM, left = blockIdx.x * BN;
    float sums[TM][TN] = {};

    for (int start = 0; start < k; start += BK) {
#pragma unroll 4
        for (int i = tid; i < BM * BK; i += 256) {
            int row = top + i / BK, step = start + i % BK;
            from_a[i % BK][i / BK] = row < m && step < k ? a[row * k + step] : 0;
        }
#pragma unroll 4
        for (int i = tid; i < BK * BN; i += 256) {
            int step = start + i / BN, col = left + i % BN;
            from_b[i / BN][i % BN] = step < k && col < n ? b[step * n + col] : 0;
        }
        __syncthreads();
#pragma unroll 2
        for (int step = 0; step < BK; step++)
            for (int y = 0; y < TM; y++)
                for (int x = 0; x < TN; x++)
                    sums[y][x] += from_a[step][y * 16 + threadIdx.y] * from_b[step][x * 16 + threadIdx.x];
        __syncthreads();
    }

#pragma unroll
    for (int y = 0; y < TM; y++)
#pragma unroll
        for (int x = 0; x < TN; x++) {
            int row = top + y * 16 + threadIdx.y, col = left + x * 16 + threadIdx.x;
            if (row < m && col < n) c[row * n + col] = sums[y][x];
        }
}

// With occ-build, `instantiate("gemm<{32, 64, 128}, {64, 128}, {8, 32}>")` does this.
#define ONE(BM, BN, BK) template __global__ void gemm<BM, BN, BK>(const float*, const float*, float*, int, int, int);
#define FOUR(BM) ONE(BM, 64, 8) ONE(BM, 64, 32) ONE(BM, 128, 8) ONE(BM, 128, 32)
FOUR(32) FOUR(64) FOUR(128)
