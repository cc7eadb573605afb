// arch: sm_90
// Right kernels whose shared memory is written by something other than a thread's own store.
#include <cooperative_groups.h>

#define T threadIdx.x
#define I (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define KERNEL(name) name(const float* x, float* out, int n, int wrong)

__device__ unsigned address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

extern "C" __global__ void KERNEL(by_bulk_copy) {
    __shared__ __align__(16) float tile[128];
    __shared__ unsigned long long arrived;
    if (T == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(address(&arrived)) : "memory");
        asm volatile("fence.proxy.async;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 512;" ::"r"(address(&arrived)) : "memory");
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];"
                     ::"r"(address(tile)), "l"(x), "r"(address(&arrived)) : "memory");
    }
    __syncthreads();
    for (int is_done = 0; !is_done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }"
                     : "=r"(is_done) : "r"(address(&arrived)) : "memory");
    if (I < n) out[I] = tile[T];
}

extern "C" __global__ void KERNEL(by_stmatrix) {
    __shared__ __align__(16) float tile[128];
    asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};"
                 ::"r"(address(&tile[T / 32 * 32 + T % 8 * 4])), "r"(T) : "memory");
    __syncthreads();
    if (I < n) out[I] = tile[T];
}

extern "C" __global__ void __cluster_dims__(2) KERNEL(by_neighbour) {
    __shared__ float tile[128], own[128];
    auto cluster = cooperative_groups::this_cluster();
    own[T] = T;
    cluster.sync();
    cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[T] = T;
    cluster.sync();
    if (I < n) out[I] = tile[T] + own[127 - T];
}
