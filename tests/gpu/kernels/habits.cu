// Right kernels that are written in ways that a launcher may not expect.
#define KERNEL extern "C" __global__ void

// Each block takes items by itself, however many threads it has.
KERNEL by_blocks(float* x, int n) { for (int i = blockIdx.x; i < n; i += gridDim.x) x[i] = i; }

// Notes the multiprocessors that it runs on.
KERNEL mark_sms(unsigned* used) {
  unsigned sm;
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  used[sm] = 1;
  __nanosleep(20000);
}

__device__ __noinline__ int depth_of(int depth) {
  volatile int frame[64];
  frame[depth % 64] = 1;
  return depth == 0 ? 0 : depth_of(depth - 1) + frame[depth % 64];
}
KERNEL descend(int* out, int depth) {
  if (depth < 0) __trap();
  *out = depth_of(depth);
}
