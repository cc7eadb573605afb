// One kernel for each kind of parameter.

#define EACH(i, n) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

__constant__ unsigned WEIGHTS[4];
__device__ unsigned launches;
namespace tables {
__constant__ unsigned bias = 7;
}

extern "C" __global__ void weigh(unsigned* x, int n) {
    if (blockIdx.x == 0 && threadIdx.x == 0) ++launches;
    EACH(i, n) x[i] = x[i] * WEIGHTS[i % 4] + tables::bias;
}

template <class T> struct Scaled {
    const T* data;
    T factor;
};

struct Blend {
    unsigned char shift;
    unsigned* out;
    Scaled<unsigned> inputs[2];
    const unsigned* bias;
    int n;
};

extern "C" __global__ void blend(Blend job) {
    EACH(i, job.n) {
        unsigned sum = job.inputs[0].data[i] * job.inputs[0].factor + job.inputs[1].data[i] * job.inputs[1].factor;
        job.out[i] += (sum << job.shift) + (job.bias ? job.bias[i] : 0);
    }
}

template <class T, int N> struct Pointers {
    T* at[N];
};

extern "C" __global__ void spread_sum(Pointers<unsigned, 2> outs, Pointers<const unsigned, 3> parts, int n) {
    EACH(i, n) {
        unsigned sum = parts.at[0][i] + parts.at[1][i] + parts.at[2][i];
        outs.at[0][i] += sum;
        outs.at[1][i] += 2 * sum;
    }
}

extern "C" __global__ void product(Pointers<float, 2> pair, int n) { EACH(i, n) pair.at[0][i] *= pair.at[1][i]; }

#define ADD(suffix, T) \
    extern "C" __global__ void add_##suffix(unsigned* out, const T* x, int n) { EACH(i, n) out[i] += x[i]; } \
    extern "C" __global__ void bump_##suffix(T* x, const T* by, int n) { EACH(i, n) x[i] += by ? by[i] : 1; }
ADD(u8, unsigned char)
ADD(u32, unsigned)

extern "C" __global__ void ramp(unsigned* out, int rows, int cols, unsigned start, float step) {
    EACH(i, rows * cols) out[i] = start + i / cols * 100 + unsigned(i % cols * step);
}
