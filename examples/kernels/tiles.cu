// arch: sm_90
#include <cuda.h>

constexpr int SIDE = 32;

__device__ unsigned in_shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// to = transpose(from) + a, with a block for each box of SIDE x SIDE. At the edges the maps load zeros and store
// nothing, so the kernel needs no sizes.
extern "C" __global__ void transpose_tiles(const __grid_constant__ CUtensorMap to, const __grid_constant__ CUtensorMap from, float a) {
    __shared__ alignas(128) float loaded[SIDE][SIDE], turned[SIDE][SIDE];
    __shared__ alignas(8) unsigned long long barrier;
    int column = blockIdx.x * SIDE, row = blockIdx.y * SIDE;

    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(in_shared(&barrier)) : "memory");
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(in_shared(&barrier)), "n"(sizeof loaded) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(in_shared(loaded)), "l"(&from), "r"(column), "r"(row), "r"(in_shared(&barrier)) : "memory");
    }
    __syncthreads();
    for (unsigned arrived = 0; !arrived;)
        asm volatile("{ .reg .pred done; mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0; selp.u32 %0, 1, 0, done; }"
                     : "=r"(arrived) : "r"(in_shared(&barrier)) : "memory");

    // Along diagonals, so that neither side has bank conflicts.
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < SIDE * SIDE; i += blockDim.x) {
        unsigned x = i % SIDE, y = (i / SIDE + x) % SIDE;
        turned[x][y] = loaded[y][x] + a;
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();

    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                     ::"l"(&to), "r"(row), "r"(column), "r"(in_shared(turned)) : "memory");
        asm volatile("cp.async.bulk.commit_group;" ::: "memory");
        asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    }
}
