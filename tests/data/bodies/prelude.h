// What the kernels need of CUDA, spelled so that clang compiles them without the toolkit's headers.
#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __noinline__ __attribute__((noinline))
typedef unsigned long size_t;
struct __attribute__((aligned(16))) float4 { float x, y, z, w; };
struct __attribute__((aligned(16))) uint4 { unsigned x, y, z, w; };
extern "C" __device__ int printf(const char*, ...);
extern "C" __device__ void* malloc(size_t);
extern "C" __device__ void free(void*);
static __device__ int atomicAdd(int* p, int v) { return __nvvm_atom_add_gen_i(p, v); }
static __device__ float atomicAdd(float* p, float v) { return __nvvm_atom_add_gen_f(p, v); }
static __device__ int atomicMax(int* p, int v) { return __nvvm_atom_max_gen_i(p, v); }
static __device__ int atomicCAS(int* p, int a, int b) { return __nvvm_atom_cas_gen_i(p, a, b); }
static __device__ float __ldg(const float* p) { return __nvvm_ldg_f(p); }
static __device__ int __float_as_int(float v) { return __builtin_bit_cast(int, v); }
static __device__ float __int_as_float(int v) { return __builtin_bit_cast(float, v); }
#else
#include <stdio.h>
#endif

#define KERNEL extern "C" __global__ void
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)
#define Z (int)(blockIdx.z * blockDim.z + threadIdx.z)
#define EACH(i, n) for (int i = X; i < n; i += blockDim.x * gridDim.x)

typedef unsigned short half;
static __device__ float widen(half h) { float f; asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(h)); return f; }
static __device__ half narrow(float f) { half h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(f)); return h; }
static __device__ float lane_down(float v, int by) {
  asm volatile("shfl.sync.down.b32 %0, %0, %1, 31, -1;" : "+f"(v) : "r"(by));
  return v;
}
