// Kernels whose calls are proved, refused or guarded.
// arch: sm_90
// flags: -lineinfo
#define KERNEL extern "C" __global__ void
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL add_one(unsigned* to, const unsigned* from, int n, float unread) {
    if (X < n) to[X] = from[X] + 1;
}

KERNEL no_guard(unsigned* data) { data[X] += 1; }

KERNEL gather(unsigned* to, const unsigned* table, const unsigned* ids, int n) {
    if (X < n) to[X] = table[ids[X]];
}

// Each lookup is proved only if its table has 256 entries.
KERNEL lookups(unsigned* to, const unsigned char* ids, const unsigned* a, const unsigned* b, const unsigned* c,
               const unsigned* d, const unsigned* e, const unsigned* f) {
    to[0] = a[ids[0]] + b[ids[1]] + c[ids[2]] + d[ids[3]] + e[ids[4]] + f[ids[5]];
}

KERNEL reverse(unsigned* data) {
    extern __shared__ unsigned staged[];
    staged[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

KERNEL bump_rows(unsigned char* x, int cols) {
    unsigned char* row = x + blockIdx.x * cols;
    for (int i = threadIdx.x; i < cols; i += blockDim.x) row[i] += 1;
}

struct Pair {
    const unsigned* from[2];
    int n;
};

KERNEL add_pair(unsigned* to, Pair pair) {
    if (X < pair.n) to[X] = pair.from[0][X] + pair.from[1][X];
}

KERNEL through_table(unsigned* to, const unsigned* const* table) { to[0] = table[0][0]; }

__device__ unsigned calls;

KERNEL counted(unsigned* data, int n) {
    if (X < n) data[X] += 1;
    if (X == 0) calls += 1;
}

// The variants of one kernel. The first has no guard.
KERNEL clear_0(unsigned* data, int n) { data[X] = 0; }
KERNEL clear_1(unsigned* data, int n) {
    if (X < n) data[X] = 0;
}

KERNEL sample(float* to, cudaTextureObject_t texture) { to[0] = tex1Dfetch<float>(texture, 0); }
