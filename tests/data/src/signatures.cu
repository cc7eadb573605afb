// Parameter lists and names of every form that a binding has to match.
struct Empty {};
struct Pair { float weight; char tag; };
struct alignas(16) Wide { double x, y; };

extern "C" __global__ void no_params() {}

extern "C" __global__ void scalars(char a, short b, int c, long long d, float e, double f, bool g, double* out) {
    *out = a + b + c + d + e + f + g;
}

extern "C" __global__ void structs(char a, Pair pair, Empty, float4 quad, Wide wide, double* out) {
    *out = a + pair.weight + pair.tag + quad.w + wide.y;
}

template <typename T, int N> __global__ void scale(T* x) { x[threadIdx.x] *= T(N); }
template __global__ void scale<float, 2>(float*);
template __global__ void scale<unsigned, -3>(unsigned*);

template <unsigned long N, bool Odd> __global__ void tile(int* x) { *x = N + Odd; }
template __global__ void tile<128, true>(int*);

namespace img {
__global__ void clear(unsigned char* pixels) { pixels[threadIdx.x] = 0; }
}

__global__ void fill(int* x, int value) { *x = value; }
__global__ void fill(float* x, float value) { *x = value; }
