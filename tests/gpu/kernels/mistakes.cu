// Kernels that are easy to bind wrongly.
#define KERNEL extern "C" __global__ void
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL once(float* x, int n) { if (X < n) x[X] += 1; }
KERNEL once_f32(float* x, int n) { if (X < n) x[X] += 1; }
// Its name promises doubles.
KERNEL once_f64(float* x, int n) { if (X < n) x[X] += 1; }
KERNEL sized(float* x, size_t n) { if (X < n) x[X] += 1; }
__global__ void add(float* y, const float* x, int n) { if (X < n) y[X] += x[X]; }
template <class T> __global__ void twice(T* x, int n) { if (X < n) x[X] *= 2; }
template __global__ void twice(unsigned*, int);

KERNEL plane(float* x, int w, int h) {
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (X < w && y < h) x[y * w + X] += 1;
}
KERNEL layers(float* x, int n) { if (X < n) x[blockIdx.y * n + X] += 1; }
KERNEL staged(float* x, int n) {
  extern __shared__ float stage[];
  stage[threadIdx.x] = X < n ? x[X] : 0;
  __syncthreads();
  if (X < n) x[X] = stage[blockDim.x - 1 - threadIdx.x];
}
KERNEL by_256(float* x, int n) {
  __shared__ float stage[256];
  int i = blockIdx.x * 256 + threadIdx.x;
  stage[threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  if (i < n) x[i] = stage[255 - threadIdx.x];
}
KERNEL wide(float* x, int quads) { if (X < quads) ((float4*)x)[X] = make_float4(1, 2, 3, 4); }
