// arch: sm_90
#include <cooperative_groups.h>

#define FOR_EACH(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += gridDim.x * blockDim.x)

// A histogram too large for one block's shared memory: each block of a cluster keeps `share` of the bins.
extern "C" __global__ void cluster_histogram(unsigned* bins, int share, const unsigned* data, int n) {
    extern __shared__ unsigned counts[];
    auto cluster = cooperative_groups::this_cluster();
    for (int bin = threadIdx.x; bin < share; bin += blockDim.x) counts[bin] = 0;
    cluster.sync();
    FOR_EACH(i, n) {
        unsigned bin = data[i] % (share * cluster.num_blocks());
        atomicAdd(cluster.map_shared_rank(counts, bin / share) + bin % share, 1);
    }
    cluster.sync();
    for (int bin = threadIdx.x; bin < share; bin += blockDim.x)
        if (counts[bin]) atomicAdd(&bins[cluster.block_rank() * share + bin], counts[bin]);
}

// One link of a chain. It lets the next kernel start at once, and waits for the previous one before it touches
// memory. In a plain launch the wait is already over.
extern "C" __global__ void advance(unsigned* state, int n) {
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
    FOR_EACH(i, n) state[i] = state[i] * 1664525u + 1013904223u;
}
