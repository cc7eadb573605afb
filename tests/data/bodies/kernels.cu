// Kernels with known answers, for the reader of bodies. The answers are model-labelled.
//
// A label gives each parameter, and after `;` what holds for the kernel:
//   r:f32 w:f32 rw:f32 -:f32   a buffer that is read, written, both or neither, and its element
//   i32                        a number
//   {r,w,#}                    a struct: the same for every 8 bytes, with # for numbers
//   tid=xy ctaid=x             the indices that it reads; both are x unless stated
//   over=xy                    the axes of a right binding's extent; x unless stated
//   stride                     it is right with `grid_stride`
//   smem                       it needs dynamic shared memory
//   block=256                  it needs this block
//   rows                       a block or a thread takes other than one item
//   align=16                   its first parameter must be so aligned, and no other parameter
//   far                        it may touch global memory that is not behind a parameter
#include "prelude.h"

// Element-wise kernels.
//= w:f32 i32
KERNEL fill(float* x, int n) { if (X < n) x[X] = 1; }
//= rw:f32 r:f32 f32 i32; stride
KERNEL axpy(float* y, const float* x, float a, int n) { EACH(i, n) y[i] += a * x[i]; }
//= w:f64 r:f64 r:f64 usize; stride
KERNEL add_f64(double* c, const double* a, const double* b, size_t n) {
  for (size_t i = X; i < n; i += (size_t)blockDim.x * gridDim.x) c[i] = a[i] + b[i];
}
//= w:f32 r:f32 i32
KERNEL only_read(float* y, float* x, int n) { if (X < n) y[X] = x[X] * 2; }
//= w:f32 r:f32 i32
KERNEL restricted(float* __restrict__ y, const float* __restrict__ x, int n) { if (X < n) y[X] = __ldg(x + X) + 1; }
//= rw:f32 i32
KERNEL const_cast_away(const float* x, int n) { if (X < n) ((float*)x)[X] += 1; }
//= w:f32 -:f32 i32
KERNEL unused(float* y, float* spare, int n) { if (X < n) y[X] = 0; }
//= w:f32 r:f32 r:f32 i32
KERNEL optional(float* y, const float* x, const float* bias, int n) { if (X < n) y[X] = x[X] + (bias ? bias[X] : 0); }
//= w:f32 -:f32 i32
KERNEL only_tested(float* y, float* flag, int n) { if (X < n) y[X] = flag ? 1 : 2; }
//= w:f32 r:u8 r:f32 r:f32 i32
KERNEL where(float* y, const bool* c, const float* a, const float* b, int n) { if (X < n) y[X] = c[X] ? a[X] : b[X]; }
//= w:f32 r:i32 i32
KERNEL to_float(float* y, const int* x, int n) { if (X < n) y[X] = x[X]; }
//= rw:f32 i32
KERNEL volatile_step(volatile float* x, int n) { if (X < n) x[X] = x[X] + 1; }
//= rw:f32 rw:f32 i32
KERNEL exchange(float* a, float* b, int n) { if (X < n) { float t = a[X]; a[X] = b[X]; b[X] = t; } }
//= rw:f32 rw:f32 rw:f32 r:f32 f32 i32; stride
KERNEL adam(float* p, float* m, float* v, const float* g, float rate, int n) {
  EACH(i, n) { m[i] = .9f * m[i] + .1f * g[i]; v[i] = .99f * v[i] + .01f * g[i] * g[i]; p[i] -= rate * m[i] * v[i]; }
}

// One type read as another.
//= w:u8 r:u8 i32; align=16
KERNEL copy_bytes(uint4* y, const uint4* x, int quads) { if (X < quads) y[X] = x[X]; }
//= w:f16 r:f16 i32; align=16
KERNEL copy_halves(half* y, const half* x, int n) { if (X < n / 8) ((float4*)y)[X] = ((const float4*)x)[X]; }
//= rw:f16 i32
KERNEL half_pairs(half* x, int pairs) {
  if (X < pairs) { unsigned v = ((unsigned*)x)[X]; asm("add.f16x2 %0, %0, %0;" : "+r"(v)); ((unsigned*)x)[X] = v; }
}
//= w:f16 r:f16 i32
KERNEL half_scale(half* y, const half* x, int n) { if (X < n) y[X] = narrow(widen(x[X]) * 3); }
//= rw:f32 i32
KERNEL flip_sign(float* x, int n) { if (X < n) ((unsigned*)x)[X] ^= 1u << 31; }
//= rw:f32 i32
KERNEL next_float(float* x, int n) { if (X < n) x[X] = __int_as_float(__float_as_int(x[X]) + 1); }
//= w:f32 r:u32 i32
KERNEL from_bits(float* y, const unsigned* x, int n) { if (X < n) y[X] = __int_as_float(x[X]) * 2; }
//= w:f32 r:f32 r:i64 i32
KERNEL low_word(float* y, const float* x, const long long* at, int n) { if (X < n) y[X] = x[(int)at[X]]; }
//= rw:f32 i32; align=16
KERNEL quads(float* x, int n) {
  if (X < n) { float4 v = ((float4*)x)[X]; v.x += v.w; v.y *= 2; v.z *= 3; v.w = v.y; ((float4*)x)[X] = v; }
}
//= w:f32 i32
KERNEL aligned_or_not(float* x, int n) {
  if (X >= n) return;
  if ((size_t)x % 16 == 0) ((float4*)x)[X] = float4{1, 2, 3, 4};
  else for (int k = 0; k < 4; k++) x[4 * X + k] = k + 1;
}
//= w:f32 i32 i32
KERNEL quads_at(float* x, int skip, int n) { if (X < n) ((float4*)(x + skip))[X] = float4{1, 2, 3, 4}; }
//= w:f32 i32
KERNEL quads_after_one(float* x, int n) { if (X < n) ((float4*)(x + 1))[X] = float4{1, 2, 3, 4}; }
struct Quantized { half scale; unsigned short bits; };
//= w:f32 r:i32 i32
KERNEL dequantize(float* y, const Quantized* x, int n) { if (X < n) y[X] = widen(x[X].scale) * (x[X].bits + 1); }

// Address arithmetic.
//= w:u8 r:u8 -:u8
KERNEL byte_range(char* y, const char* first, const char* last) { if (X < last - first) y[X] = first[X]; }
//= rw:u8 usize i32 i32; tid=xy ctaid=xy over=xy
KERNEL pitched(char* image, size_t pitch, int w, int h) { if (X < w && Y < h) ((float*)(image + Y * pitch))[X] *= 2; }
//= w:u8 r:u8 usize i32
KERNEL byte_offset(char* y, const char* x, size_t skip, int n) { if (X < n) y[X] = x[skip + X]; }
//= w:u8 r:u8 r:i64 i32
KERNEL byte_gather(char* y, const char* x, const long long* at, int n) { if (X < n) y[X] = x[at[X]]; }
//= w:f32 r:f32 r:i32 i32
KERNEL scatter(float* y, const float* x, const int* at, int n) { if (X < n) y[at[X]] = x[X]; }
//= w:f32 r:f32 -:f32; stride
KERNEL between(float* y, const float* first, const float* last) {
  for (const float* p = first + X; p < last; p += blockDim.x * gridDim.x) y[X] = *p * 2;
}
//= rw:f32 i32
KERNEL rounded_up(char* raw, int n) { if (X < n) ((float*)(((size_t)raw + 15) & ~(size_t)15))[X] += 1; }
//= w:f32 i32
KERNEL by_address(unsigned long long address, int n) { if (X < n) ((float*)address)[X] = 1; }
//= w:f32 w:f32 i32 i32
KERNEL either(float* a, float* b, int which, int n) { if (X < n) (which ? a : b)[X] = 1; }
//= w:f32 r:f32 i32; rows
KERNEL walk(float* y, const float* x, int k) { y += X * k; x += X * k; while (k--) *y++ = *x++ + 1; }
//= -:f32 w:f32 i32
KERNEL by_difference(float* a, float* b, int n) { if (X < n) *(float*)((char*)(a + X) + ((char*)b - (char*)a)) = 1; }

// Grids and blocks.
//= rw:f32 i32 i32; tid=xy ctaid=xy over=xy
KERNEL plane(float* x, int w, int h) { if (X < w && Y < h) x[Y * w + X] += 1; }
//= w:f32 i32 i32 i32; tid=xyz ctaid=xyz over=xyz
KERNEL volume(float* x, int w, int h, int d) { if (X < w && Y < h && Z < d) x[(Z * h + Y) * w + X] = 0; }
//= rw:f32 i32; ctaid=xy over=xy
KERNEL layers(float* x, int n) { if (X < n) x[blockIdx.y * n + X] += 1; }
//= rw:f32 i32; ctaid=xy
KERNEL flattened(float* x, int n) {
  int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) x[i] += 1;
}
//= rw:f32 i32; tid=xy
KERNEL flattened_block(float* x, int n) {
  int i = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  if (i < n) x[i] += 1;
}
//= rw:f32 i32 i32; tid=xy ctaid=xy stride
KERNEL plane_loop(float* x, int w, int h) { for (int y = Y; y < h; y += blockDim.y * gridDim.y) EACH(i, w) x[y * w + i] += 1; }
//= rw:f32 i32 i32; stride
KERNEL given_stride(float* x, int n, int stride) { for (int i = X; i < n; i += stride) x[i] += 1; }
//= rw:f32 rw:i32 i32; tid= ctaid= stride
KERNEL queue(float* x, int* next, int n) { for (int i; (i = atomicAdd(next, 1)) < n;) x[i] += 1; }
//= rw:f32 i32; block=128
KERNEL by_128(float* x, int n) { int i = blockIdx.x * 128 + threadIdx.x; if (i < n) x[i] += 1; }
//= rw:f32 i32; block=256 rows
KERNEL four_each(float* x, int n) {
  for (int k = 0; k < 4; k++) { int i = blockIdx.x * 1024 + threadIdx.x + k * 256; if (i < n) x[i] += 1; }
}
//= w:f32 r:f32; rows
KERNEL first_warp(float* y, const float* x) { if (threadIdx.x < 32) y[blockIdx.x * 32 + threadIdx.x] = x[threadIdx.x]; }
//= w:f32 r:f32 i32; tid=xy ctaid=xy over=xy block=32x8 rows
KERNEL transpose(float* y, const float* x, int n) {
  __shared__ float tile[32][33];
  for (int k = 0; k < 32; k += 8) tile[threadIdx.y + k][threadIdx.x] = x[(blockIdx.y * 32 + threadIdx.y + k) * n + blockIdx.x * 32 + threadIdx.x];
  __syncthreads();
  for (int k = 0; k < 32; k += 8) y[(blockIdx.x * 32 + threadIdx.y + k) * n + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y + k];
}
//= w:f32 r:f32 r:f32 i32; tid=xy ctaid=xy over=xy
KERNEL product(float* c, const float* a, const float* b, int n) {
  if (X >= n || Y >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[Y * n + k] * b[k * n + X];
  c[Y * n + X] = sum;
}
//= w:f32 r:f32 r:i32 r:i32 r:f32 i32
KERNEL sparse_rows(float* y, const float* values, const int* starts, const int* columns, const float* x, int n) {
  if (X >= n) return;
  float sum = 0;
  for (int k = starts[X]; k < starts[X + 1]; k++) sum += values[k] * x[columns[k]];
  y[X] = sum;
}

// Shared memory and atomics.
//= rw:f32 r:f32 i32; smem
KERNEL tree_sum(float* total, const float* x, int n) {
  extern __shared__ float sums[];
  sums[threadIdx.x] = X < n ? x[X] : 0;
  for (int k = blockDim.x / 2; k; k /= 2) { __syncthreads(); if (threadIdx.x < k) sums[threadIdx.x] += sums[threadIdx.x + k]; }
  if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}
//= rw:f32 r:f32 i32; stride
KERNEL warp_sum(float* total, const float* x, int n) {
  float sum = 0;
  EACH(i, n) sum += x[i];
  for (int k = 16; k; k /= 2) sum += lane_down(sum, k);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}
//= rw:i32 r:u8 i32; stride
KERNEL histogram(int* bins, const unsigned char* x, int n) {
  __shared__ int counts[256];
  for (int k = threadIdx.x; k < 256; k += blockDim.x) counts[k] = 0;
  __syncthreads();
  EACH(i, n) atomicAdd(&counts[x[i]], 1);
  __syncthreads();
  for (int k = threadIdx.x; k < 256; k += blockDim.x) atomicAdd(&bins[k], counts[k]);
}
//= rw:f32 r:f32 i32
KERNEL max_as_int(float* most, const float* x, int n) { if (X < n) atomicMax((int*)most, __float_as_int(x[X])); }
//= rw:f32 r:f32 i32
KERNEL product_by_swap(float* all, const float* x, int n) {
  if (X >= n) return;
  for (int old = *(int*)all, seen; (seen = atomicCAS((int*)all, old, __float_as_int(__int_as_float(old) * x[X]))) != old;) old = seen;
}
//= rw:f32 i32; block=64
KERNEL reverse_64(float* x, int n) {
  __shared__ float stage[64];
  stage[threadIdx.x] = x[X];
  __syncthreads();
  x[X] = stage[63 - threadIdx.x];
}
//= w:f32 r:f32 i32; rows
KERNEL small_table(float* y, const float* table, int n) {
  __shared__ float stage[32];
  if (threadIdx.x < 32) stage[threadIdx.x] = table[threadIdx.x];
  __syncthreads();
  if (X < n) y[X] = stage[X % 32];
}
//= w:f32 r:f32; smem
KERNEL copy_async(float* y, const float* x) {
  extern __shared__ float sums[];
  asm volatile("{ .reg .u64 t; cvta.to.shared.u64 t, %0; cp.async.ca.shared.global [t], [%1], 4; } cp.async.wait_all;"
               :: "l"(sums + threadIdx.x), "l"(x + X) : "memory");
  y[X] = sums[threadIdx.x];
}
//= w:f32 r:f32 i32
KERNEL by_assembly(float* y, const float* x, int n) {
  asm volatile("{ .reg .pred p; .reg .f32 v; setp.lt.s32 p, %2, %3; @p ld.f32 v, [%1]; @p st.f32 [%0], v; }"
               :: "l"(y + X), "l"(x + X), "r"(X), "r"(n) : "memory");
}

// Calls and the stack.
__device__ __noinline__ float get(const float* p, int i) { return p[i]; }
__device__ __noinline__ void put(float* p, int i, float v) { p[i] = v; }
__device__ __noinline__ float* element(float* p, int i) { return p + i; }
__device__ __noinline__ void advance(float** p, int by) { *p += by; }
__device__ __noinline__ float depth_sum(const float* p, int k) { return k ? depth_sum(p + 1, k - 1) * *p + depth_sum(p + 2, k / 2) : 0; }
__device__ __noinline__ void clear_all(float* p, int n) { EACH(i, n) p[i] = 0; }
__device__ __noinline__ void bump(float* p) { *p += 1; }
__device__ __noinline__ void halve(float* p) { *p /= 2; }
//= w:f32 r:f32 r:f32 i32
KERNEL calls(float* y, float* a, float* b, int n) { if (X < n) put(y, X, get(a, X) + get(b, X)); }
//= w:f32 r:f32 i32
KERNEL returned(float* y, float* x, int n) { if (X < n) *element(y, X) = *element(x, X); }
//= w:f32 r:f32 i32
KERNEL by_reference(float* y, float* x, int n) { advance(&y, X); advance(&x, X); if (X < n) *y = *x; }
//= w:f32 r:f32 i32
KERNEL recursive(float* y, float* x, int k) { y[X] = depth_sum(x, k); }
//= w:f32 i32; stride
KERNEL loop_in_callee(float* x, int n) { clear_all(x, n); }
//= rw:f32 i32
KERNEL indirect(float* x, int which) { void (*volatile f)(float*) = which ? bump : halve; f(x + X); }
//= w:f32 r:f32 r:i32
KERNEL local_array(float* y, const float* x, const int* at) {
  float window[8];
  for (int k = 0; k < 8; k++) window[k] = x[X + k];
  y[X] = window[at[X] & 7];
}

// Pointers in structs and in memory.
struct View { float* data; int length; __device__ float& operator[](int i) const { return data[i]; } };
struct Job { const float* from; size_t count; float* to; };
struct Sources { const float* at[3]; };
//= {w,#} {r,#}
KERNEL views(View y, View x) { if (X < y.length) y[X] = x[X] * 2; }
//= {r,#,w}
KERNEL job(Job job) { if (X < job.count) job.to[X] = job.from[X]; }
//= w:f32 {r,r,r} i32
KERNEL pick(float* y, Sources sources, int which) { y[X] = sources.at[which][X]; }
//= r:u64 i32; far
KERNEL table(float** rows, int n) { if (X < n) rows[X][0] = 1; }
//= w:u64 -:f32 i32
KERNEL make_table(float** rows, float* x, int k) { rows[X] = x + X * k; }
//= w:f32
KERNEL through_shared(float* x) {
  __shared__ float* volatile base;
  if (threadIdx.x == 0) base = x;
  __syncthreads();
  base[X] = 1;
}

// The world beyond the parameters.
__constant__ float WEIGHTS[4];
__device__ int launches;
__device__ float* saved;
//= rw:f32 i32; far
KERNEL weighted(float* x, int n) { if (X < n) x[X] *= WEIGHTS[X % 4]; }
//= w:i32; far
KERNEL counted(int* x) { x[X] = atomicAdd(&launches, 1); }
//= r:f32; far
KERNEL into_saved(const float* x) { saved[X] = x[X]; }
//= r:f32; far
KERNEL prints(const float* x) { printf("%f\n", x[X]); }
//= w:f32 i32; far
KERNEL allocates(float* y, int k) { volatile float* t = (float*)malloc(4 * k); t[k - 1] = 2; y[X] = t[0]; free((void*)t); }
//= rw:f32; far
KERNEL dependent(float* x) { asm volatile("griddepcontrol.wait;" ::: "memory"); x[X] += 1; }
