// Kernels of an eager tensor library, each of which writes a new buffer.

#define FOR_EACH(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

// For some salts it takes long enough for other work to overtake it.
extern "C" __global__ void sum(unsigned* out, const unsigned* a, const unsigned* b, unsigned salt, int n) {
    if (salt % 4 == 0) __nanosleep(3000);
    FOR_EACH(i, n) out[i] = a[i] * 3 + b[i] + salt;
}

extern "C" __global__ void add_cycle(unsigned* out, const unsigned* x, const unsigned* cycle, int period, int n) {
    FOR_EACH(i, n) out[i] = x[i] + cycle[i % period];
}

#define FILL(suffix, T) \
    extern "C" __global__ void fill_##suffix(T* out, T value, int n) { FOR_EACH(i, n) out[i] = value; }
FILL(u8, unsigned char)
FILL(f32, float)
FILL(u64, unsigned long long)
