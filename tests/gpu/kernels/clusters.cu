// arch: sm_90
#include <cooperative_groups.h>

extern "C" __global__ void __cluster_dims__(4, 1, 1) compiled_for_four(unsigned* size) {
    *size = cooperative_groups::this_cluster().num_blocks();
}

// Every block passes a cluster barrier and a grid barrier, then reads how many arrived.
extern "C" __global__ void both_barriers(unsigned* arrived, unsigned* met) {
    auto grid = cooperative_groups::this_grid();
    if (threadIdx.x == 0) atomicAdd(arrived, 1);
    cooperative_groups::this_cluster().sync();
    grid.sync();
    if (threadIdx.x == 0 && atomicAdd(arrived, 0) == grid.num_blocks()) atomicAdd(met, 1);
}

extern "C" __global__ void cluster_size(unsigned* size) { *size = cooperative_groups::this_cluster().num_blocks(); }
