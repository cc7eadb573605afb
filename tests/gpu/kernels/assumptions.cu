// Right kernels that a careless reading of their bodies would harm, and wrong bindings' kernels that are easy to miss.
#include <mma.h>
#define KERNEL extern "C" __global__ void
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)
#define THREADS (int)(gridDim.x * blockDim.x)
#define EACH(i, n) for (int i = X; i < n; i += THREADS)
#define ALL 0xffffffffu

// These loop over the grid, and count on all of it being resident.
KERNEL noise(unsigned* state, float* y, int n) {
  unsigned s = state[X];
  EACH(i, n) y[i] += 1 + ((s = s * 1664525u + 1013904223u) >> 8) * 0x1p-24f;
  state[X] = s;
}
KERNEL state_in_loop(volatile unsigned* state, float* y, int n) { EACH(i, n) { y[i] += 1; state[X] += 1; } }
KERNEL state_if_busy(unsigned* state, float* y, int n) {
  if (X >= n) return;
  state[X] += 1;
  EACH(i, n) y[i] += 1;
}
KERNEL scratch_columns(volatile unsigned* state, float* y, int n) {
  EACH(i, n) y[i] += 1;
  for (int k = 0; k < n % 3; k++) state[X + k * THREADS] += 1;
}
KERNEL block_partials(unsigned* state, float* y, int n) {
  EACH(i, n) y[i] += 1;
  if (threadIdx.x == 0) state[blockIdx.x] += 1;
}
KERNEL ticket_slots(unsigned* state, float* y, int n) {
  unsigned slot = atomicAdd(state, 1);
  EACH(i, n) y[i] += 1;
  state[1 + slot] += 1;
}
KERNEL shared_ticket(unsigned* state, float* y, int n) {
  __shared__ unsigned slot;
  if (threadIdx.x == 0) slot = atomicAdd(state, 1);
  __syncthreads();
  EACH(i, n) y[i] += 1;
  if (threadIdx.x == 0) state[1 + slot] += 1;
}
KERNEL grid_barrier(unsigned* state, float* y, int n) {
  EACH(i, n) y[i] += 1;
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(state, 1);
    while (*(volatile unsigned*)state < gridDim.x) {}
  }
}
KERNEL waits_for_last_item(volatile unsigned* state, float* y, int n) {
  EACH(i, n) { y[i] += 1; if (i == n - 1) *state = 1; }
  while (!*state) {}
}
KERNEL polls_after_fence(unsigned* state, float* y, int n) {
  EACH(i, n) { y[i] += 1; if (i == n - 1) *state = 1; }
  while (!*state) __threadfence();
}
KERNEL slot_by_remainder(volatile unsigned* state, float* y, int n) { EACH(i, n) { y[i] += 1; state[i % THREADS] += 1; } }
KERNEL first_round(unsigned* state, float* y, int n) { EACH(i, n) { if (i < THREADS) state[i] = 1; y[i] += 1; } }
KERNEL first_trip(unsigned* state, float* y, int n) {
  int trip = 0;
  EACH(i, n) { (trip++ ? (unsigned*)y : state)[i] = __float_as_int(1); y[i] = 1; }
}
KERNEL padded_rounds(unsigned* state, float* y, int n) {
  for (int i = X; i < (n + THREADS - 1) / THREADS * THREADS; i += THREADS) { state[i] = 1; if (i < n) y[i] += 1; }
}
KERNEL tests_afterwards(unsigned* state, float* y, int n) {
  int i = X;
  do { state[i] = 1; if (i < n) y[i] += 1; } while ((i += THREADS) < n);
}

// These are right with any grid.
KERNEL plain_loop(unsigned*, float* y, int n) { EACH(i, n) y[i] += 1; }
KERNEL unrolled_loop(unsigned*, float* y, int n) {
#pragma unroll 4
  EACH(i, n) y[i] += 1;
}
KERNEL counting_loop(unsigned* state, float* y, int n) {
  unsigned count = 0;
  EACH(i, n) y[i] += 1, count++;
  atomicAdd(state, count);
}
KERNEL loop_with_tail(unsigned*, float* y, int n) {
  EACH(i, n / 2) y[2 * i] += 1, y[2 * i + 1] += 1;
  if (X == 0 && n % 2) y[n - 1] += 1;
}

// A warp works on each tile, and nothing reads `threadIdx`.
KERNEL tiles(const half* a, const half* b, float* c, int n) {
  using namespace nvcuda::wmma;
  for (int t = blockIdx.x; t < n; t += gridDim.x) {
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0.f);
    load_matrix_sync(left, a + t * 256, 16);
    load_matrix_sync(right, b + t * 256, 16);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(c + t * 256, sum, 16, mem_row_major);
  }
}
KERNEL count_lanes(unsigned* x, int n) { for (int t = blockIdx.x; t < n; t += gridDim.x) x[t] = __popc(__activemask()); }

// What these need depends on their arguments.
KERNEL maybe_bias(float* y, const float* bias, int use, int n) {
  EACH(i, n) {
    float4 b = use ? ((const float4*)bias)[i] : float4{};
    y[i] += 1 + b.x + b.y + b.z + b.w;
  }
}
KERNEL negate4(const float* x, float* y, int n) {
  if (X >= n / 4) return;
  float4 v = ((const float4*)x)[X];
  ((float4*)y)[X] = {-v.x, -v.y, -v.z, -v.w};
}
KERNEL marked_quads(float* y, const int* marks, int n) { if (X < n && marks[X]) ((float4*)y)[X] = {1, 2, 3, 4}; }
KERNEL maybe_in_place(float* x, float* y, int in_place, int n) {
  EACH(i, n) {
    y[i] = 2 * x[i];
    if (in_place) x[i] = y[i];
  }
}
KERNEL maybe_staged(float* y, bool staged, int n) {
  extern __shared__ float stage[];
  float v = X < n ? y[X] : 0;
  if (staged) { stage[threadIdx.x] = v; __syncthreads(); v = stage[threadIdx.x ^ 1]; }
  if (X < n) y[X] = v + 1;
}
KERNEL image(float* y, int width, int height) { if (X < width && Y < height) y[Y * width + X] += 1; }
KERNEL either(float* a, float* b, int which, int n) { if (X < n) (which ? a : b)[X] = 1; }

// These are easy to misread.
KERNEL by_steps(float* x, int cols) { for (int c = threadIdx.x; c < cols; c += 256) x[blockIdx.x * cols + c] += 1; }
KERNEL by_lanes(float* x, int cols) {
  if (threadIdx.x < 32)
    for (int c = threadIdx.x; c < cols; c += 32) x[blockIdx.x * cols + c] += 1;
}
KERNEL float_bits(const float* x, int* y, int n) { if (X < n) y[X] = __float_as_int(x[X] * 2); }
KERNEL bits_float(const int* x, float* y, int n) { if (X < n) y[X] = __int_as_float(x[X]) * 2; }
KERNEL index_in_float(const float* at, const float* x, float* y, int n) { if (X < n) y[X] = x[__float_as_int(at[X])]; }
KERNEL gated(int* x, int n) {
#if __CUDA_ARCH__ >= 1000
  if (X < n) x[X] = 1;
#endif
}
KERNEL row_peak(const float* x, float* peaks, int cols) {
  float peak = -1e30f;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) peak = fmaxf(peak, x[blockIdx.x * cols + i]);
  for (int d = 16; d; d /= 2) peak = fmaxf(peak, __shfl_down_sync(ALL, peak, d));
  if (threadIdx.x == 0) peaks[blockIdx.x] = peak;
}
KERNEL block_steps(float* x, int n) { for (int i = X; i < n; i += blockDim.x) x[i] = 1; }
KERNEL tile_steps(float* x, int n) {
  for (int i = blockIdx.x * 1024 + threadIdx.x; i < min(n, (int)(blockIdx.x + 1) * 1024); i += blockDim.x) x[i] += 1;
}
KERNEL loops_along_x(float* y, int width, int height) { if (Y < height) EACH(i, width) y[Y * width + i] += 1; }
KERNEL own_share(float* y, int n) {
  int share = (n + gridDim.x - 1) / gridDim.x, end = min(n, (int)(blockIdx.x + 1) * share);
  for (int i = blockIdx.x * share + threadIdx.x; i < end; i += blockDim.x) y[i] += 1;
}
KERNEL given_share(float* y, int share, int n) {
  int end = min(n, (int)(blockIdx.x + 1) * share);
  for (int i = blockIdx.x * share + threadIdx.x; i < end; i += blockDim.x) y[i] += 1;
}
KERNEL layer_sums(float* sums, const float* x, int n) {
  float sum = X < n ? x[blockIdx.y * n + X] : 0;
  for (int d = 16; d; d /= 2) sum += __shfl_down_sync(ALL, sum, d);
  if (threadIdx.x % 32 == 0) atomicAdd(&sums[blockIdx.y], sum);
}
