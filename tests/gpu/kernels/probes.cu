// Kernels that show what a launch did.
#define KERNEL extern "C" __global__ void
#define FIRST (blockIdx.x * (size_t)blockDim.x + threadIdx.x)
#define FOR_EACH(i, n) for (size_t i = FIRST; i < (n); i += gridDim.x * (size_t)blockDim.x)

// Each adds 1 to every item, so an item that is missed or visited twice shows.
KERNEL visit(unsigned char* x, size_t n) {
    if (FIRST < n) x[FIRST]++;
}

KERNEL visit_loop(unsigned* x, size_t n) { FOR_EACH(i, n) atomicAdd(&x[i], 1); }

KERNEL visit_fours(unsigned* x, size_t n) {
    for (size_t i = 4 * FIRST; i < min(4 * FIRST + 4, n); i++) atomicAdd(&x[i], 1);
}

#define FOR_AXIS(i, axis, n) \
    for (int i = blockIdx.axis * blockDim.axis + threadIdx.axis; i < (n); i += loops ? gridDim.axis * blockDim.axis : (n))

KERNEL visit_box(unsigned* x, int width, int height, int depth, bool loops) {
    FOR_AXIS(k, z, depth) FOR_AXIS(j, y, height) FOR_AXIS(i, x, width) atomicAdd(&x[(k * height + j) * width + i], 1);
}

// Writes and reads back the last of `bytes` of dynamic shared memory.
__device__ unsigned last_byte(unsigned bytes) {
    extern __shared__ volatile unsigned char dynamic[];
    if (threadIdx.x == 0) dynamic[bytes - 1] = 42;
    __syncthreads();
    return dynamic[bytes - 1];
}

KERNEL use_dynamic(unsigned* out, unsigned bytes) { *out = last_byte(bytes); }

KERNEL use_both(unsigned* out, unsigned bytes) {
    __shared__ volatile unsigned fixed[4096];
    fixed[4095 - threadIdx.x] = 0;
    unsigned byte = last_byte(bytes);
    *out = byte + fixed[4095];
}

// Needs about 168 registers.
KERNEL __maxnreg__(168) hungry(volatile float* x) {
    float held[160];
#pragma unroll
    for (int i = 0; i < 160; i++) held[i] = x[i];
#pragma unroll
    for (int i = 0; i < 160; i++) x[160 + i] = held[159 - i];
}

KERNEL __launch_bounds__(200) bounded(unsigned* threads) { *threads = blockDim.x; }

struct Empty {};
struct Mixed {
    char tag;
    double weight;
    short count;
};

KERNEL echo(double* out, Empty, Mixed mixed, float4 vector, bool flag, const float* optional, unsigned blocks) {
    double values[] = {(double)mixed.tag, mixed.weight,  (double)mixed.count,       vector.x,
                       vector.w,          (double)flag, optional ? *optional : -1, (double)(blocks == gridDim.x)};
    for (int i = 0; i < 8; i++) out[i] = values[i];
}

#define FIVE(p) int p##0, int p##1, int p##2, int p##3, int p##4
#define LIST(p) p##0, p##1, p##2, p##3, p##4
KERNEL thirty(int* out, FIVE(a), FIVE(b), FIVE(c), FIVE(d), FIVE(e), int f0, int f1, int f2, int f3) {
    int values[] = {LIST(a), LIST(b), LIST(c), LIST(d), LIST(e), f0, f1, f2, f3};
    for (int i = 0; i < 29; i++) out[i] = values[i];
}

template <class T, int N>
__global__ void times(T* x) { *x *= N; }
template __global__ void times<float, 2>(float*);
template __global__ void times<double, 3>(double*);

// Writes late, so that a reader that is not ordered after it sees the old value.
KERNEL slow_store(unsigned* x, unsigned value) {
    for (long long start = clock64(); clock64() - start < 40'000'000;) {}
    *x = value;
}

KERNEL copy_one(unsigned* to, const unsigned* from) { *to = *from; }

__device__ unsigned calls;
KERNEL count_call(unsigned* out) { *out = ++calls; }

// Appends to `list`. A second run on its own output would write past the end.
KERNEL append_odd(unsigned* list, unsigned* len, size_t n) {
    FOR_EACH(i, n) if (i % 2) list[atomicAdd(len, 1)] = i;
}

// Sets `wrong` if `x` is not as expected, which a second run on its own output would find.
KERNEL compare_and_spoil(unsigned* x, const unsigned* expected, unsigned* wrong, size_t n) {
    FOR_EACH(i, n) {
        if (x[i] != expected[i]) *wrong = 1;
        x[i] = ~x[i];
    }
}

// Counts the blocks that see all others arrive within about a second, which they do only if all are resident.
KERNEL meet(unsigned* arrived, unsigned* met) {
    if (threadIdx.x == 0) {
        unsigned all = gridDim.x * gridDim.y * gridDim.z;
        atomicAdd(arrived, 1);
        long long start = clock64();
        while (atomicAdd(arrived, 0) < all && clock64() - start < 2'000'000'000) {}
        if (atomicAdd(arrived, 0) == all) atomicAdd(met, 1);
    }
    __syncthreads();
}
