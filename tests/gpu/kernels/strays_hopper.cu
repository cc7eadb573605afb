// As strays.cu, with instructions of later GPUs. Blocks have 256 threads, and `n` is a multiple of 8.
// arch: sm_90
#include <cooperative_groups.h>

#define PARAMETERS const float* x, const int* ids, float* out, int n, int at
#define INDICES int t = threadIdx.x, i = blockIdx.x * blockDim.x + t

// Threads past the end copy no bytes, from addresses past the end.
extern "C" __global__ void copy_async(PARAMETERS) {
    __shared__ float tile[256];
    INDICES;
    tile[t] = -1;
    unsigned to = __cvta_generic_to_shared(tile + t);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(x + (i == 200 ? at : i)), "r"(i < n ? 4 : 0) : "memory");
    asm volatile("cp.async.wait_all;" ::: "memory");
    if (i < n) out[i] = tile[t] + 1;
}

extern "C" __global__ void __cluster_dims__(2) neighbour(PARAMETERS) {
    __shared__ float tile[256];
    INDICES;
    auto cluster = cooperative_groups::this_cluster();
    tile[t] = i < n ? x[i] : 0;
    cluster.sync();
    float value = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[i == 200 ? at : t];
    cluster.sync();
    if (i < n) out[i] = value + 1;
}

// A tile of more than a warp uses shared memory that no variable declares.
extern "C" __global__ void wide_tile(PARAMETERS) {
    INDICES;
    auto tile = cooperative_groups::tiled_partition<128>(cooperative_groups::this_thread_block());
    float own = i < n ? x[i == 200 ? at : i] : 0, first = tile.shfl(own, 0);
    if (i < n) out[i] = own + (first > 0);
}
