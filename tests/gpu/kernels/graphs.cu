// Kernels whose results show the order that they ran in. The simulated tests read this PTX too.

#define FOR_EACH(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

// Takes long enough for a kernel beside it to overtake it.
__device__ void dawdle(unsigned salt) {
    if (salt % 4 == 0) __nanosleep(3000);
}

extern "C" __global__ void stir(unsigned* x, unsigned salt, int n) {
    dawdle(salt);
    FOR_EACH(i, n) x[i] = x[i] * 31 + salt;
}

extern "C" __global__ void mix(unsigned* to, const unsigned* from, unsigned salt, int n) {
    dawdle(salt);
    FOR_EACH(i, n) to[i] = to[i] * 33 + from[i] + salt;
}

__device__ unsigned ticket;

// Its buffer does not show that two calls conflict.
extern "C" __global__ void draw(unsigned* x, unsigned salt) {
    dawdle(salt);
    if (blockIdx.x + threadIdx.x == 0) *x = *x * 35 + (ticket = ticket * 37 + salt);
}

extern "C" __global__ void reset() { ticket = 0; }

extern "C" __global__ void stir_behind(unsigned* const* table, unsigned salt, int n) {
    FOR_EACH(i, n) table[0][i] = table[0][i] * 31 + salt;
}

struct Padded { unsigned char factor; unsigned long long salt; };

extern "C" __global__ void stir_padded(unsigned* x, Padded with, int n) {
    FOR_EACH(i, n) x[i] = x[i] * with.factor + with.salt;
}
