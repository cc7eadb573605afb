// Kernels whose PTX alone does not show the mistakes that their declarations do.
struct Shape { int rows; int cols; };
struct Matrix { const float* data; Shape shape; };
template <class T> struct Span { const T* data; int first; int last; };
enum Mode { Add, Max };

__constant__ float WEIGHTS[4];
namespace limits { __device__ Shape largest = {8, 8}; }

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void subtract(float* out, const float* x, const float* y, int n) {
    if (thread() < n) out[thread()] = x[thread()] - y[thread()];
}

extern "C" __global__ void count(unsigned* bins, const int* keys, unsigned numKeys) {
    if (thread() < numKeys) atomicAdd(bins + keys[thread()], 1);
}

// The body computes with floats, but `bits` holds integers.
extern "C" __global__ void from_bits(float* out, const int* bits) {
    out[thread()] = __int_as_float(bits[thread()]) * 2.5f;
}

extern "C" __global__ void weigh(float* out, Matrix in, Mode type) {
    if (thread() < min(in.shape.rows, limits::largest.rows))
        out[thread()] = in.data[thread() * in.shape.cols] * WEIGHTS[type];
}

extern "C" __global__ void areas(int* out, const Shape* shapes) {
    out[thread()] = shapes[thread()].rows * shapes[thread()].cols;
}

extern "C" __global__ void clear(char* image, int width, int height) {
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (thread() < width && y < height) image[y * width + thread()] = 0;
}

#define ENDS(name, T) \
    extern "C" __global__ void name(T* out, Span<T> span, const T* low, const T* high) { \
        out[thread()] = span.data[span.first] * *low + span.data[span.last] * *high; \
    }
ENDS(ends_f32, float)
ENDS(ends_f64, double)

#define FILL(name, T) \
    extern "C" __global__ void name(T* out, T value) { out[thread()] = value; }
FILL(fill_i32, int)
FILL(fill_u32, unsigned)
FILL(fill_f32, float)
