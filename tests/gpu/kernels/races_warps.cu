// Races between the lanes of a warp, barriers that only some threads reach, and wrong masks.
// flags: -lineinfo
#include <cooperative_groups.h>

#include "races.cuh"

namespace cg = cooperative_groups;

SEED(swap_lanes) {
    __shared__ int tile[128];
    tile[T] = x[I];  // here
    if (mended) __syncwarp();
    out[I] = tile[T ^ 1];  // here
}

SEED(swap_lanes_in_global) {
    temp[I] = x[I];  // here
    if (mended) __syncwarp();
    out[I] = temp[I ^ 1];  // here
}

SEED(overwrite_lane) {
    __shared__ int tile[128];
    tile[T] = x[I];
    __syncwarp();
    int other = tile[T ^ 1];  // here
    if (mended) __syncwarp();
    tile[T] = other + 1;  // here
    __syncwarp();
    out[I] = tile[T ^ 2];
}

// The last steps of a reduction, as they were written when a warp ran in lockstep.
SEED(volatile_tail) {
    __shared__ volatile int tile[128];
    tile[T] = x[I];
    __syncthreads();
    ROLLED for (int step = 16; step; step /= 2) {
        if (LANE < step) tile[T] += tile[T + step];  // here
        if (mended) __syncwarp();
    }
    __syncthreads();
    out[I] = tile[32 * WARP];
}

SEED(warp_sync_for_block) {
    __shared__ int tile[128];
    tile[T] = x[I];  // here
    mended ? __syncthreads() : __syncwarp();
    out[I] = tile[T ^ 32];  // here
}

SEED(across_half_warps) {
    __shared__ int tile[128];
    tile[T] = x[I];  // here
    __syncwarp(0xffffu << (LANE & 16));
    out[I] = tile[T ^ (mended ? 8 : 16)];  // here
}

SEED(writer_not_in_mask) {
    __shared__ int firsts[4];
    unsigned mask = mended ? 0xff : 0xfe;
    if (LANE == 0) firsts[WARP] = x[I];  // here
    if (mask >> LANE & 1) {
        __syncwarp(mask);
        out[I] = firsts[WARP];  // here
    }
}

SEED(tile_too_small) {
    __shared__ int tile[128];
    tile[T] = x[I];  // here
    cg::tiled_partition<mended ? 16 : 8>(cg::this_thread_block()).sync();
    out[I] = tile[T ^ 8];  // here
}

SEED(every_lane_counts) {
    __shared__ int counts[4];
    if (LANE == 0) counts[WARP] = 0;
    __syncwarp();
    unsigned odd = __ballot_sync(ALL, x[I] % 2);
    if (mended ? LANE == 0 : x[I] % 2) counts[WARP] += mended ? __popc(odd) : 1;  // here
    __syncwarp();
    out[I] = counts[WARP];
}

// Whole warps diverge in these, and the others end, so none hangs.
SEED(barrier_in_guard) {
    if (T < 64) {
        temp[I] = x[I];
        if (!mended) __syncthreads();  // here
    }
    if (mended) __syncthreads();
    out[I] = T < 64 ? temp[I] : -1;
}

SEED(barrier_in_each_branch) {
    if (T < 64) {
        temp[I] = x[I];
        if (!mended) __syncthreads();  // here
        atomicAdd(out + I, 1);
    } else {
        atomicAdd(flags, 1);
        if (!mended) __syncthreads();  // here
        out[I] = 2;
    }
    if (mended) __syncthreads();
}

SEED(barrier_in_uneven_loop) {
    int sum = 0;
    ROLLED for (int at = T; at < (mended ? 256 : 192); at += 128) {
        if (at < 192) sum += x[at];
        __syncthreads();  // here
    }
    out[I] = sum;
}

SEED(continue_past_barrier) {
    int sum = 0;
    ROLLED for (int round = 0; round < 4; round++) {
        bool is_idle = x[round] == 3 && WARP == 1;
        if (is_idle && !mended) continue;
        __syncthreads();  // here
        if (!is_idle) sum += x[round];
    }
    out[I] = sum;
}

SEED(source_not_in_mask) {
    if (LANE < 16) out[I] = __shfl_sync(0xffff, x[I], mended ? 15 : 16);  // here
}

SEED(sum_of_half_a_warp) {
    if (LANE >= 16) return;
    int sum = x[I];
    ROLLED for (int step = mended ? 8 : 16; step; step /= 2) sum += __shfl_xor_sync(0xffff, sum, step);  // here
    out[I] = sum;
}

SEED(source_has_exited) {
    if (LANE >= 20) return;
    out[I] = __shfl_sync(mended ? 0xfffff : ALL, x[I], mended ? 19 : 31);  // here
}

SEED(lane_not_in_own_mask) {
    out[I] = __shfl_xor_sync(mended ? ALL : 0xffff, x[I], 1);  // here
}
