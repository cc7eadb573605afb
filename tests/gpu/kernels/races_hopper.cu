// Races around the barriers of grids, clusters and parts of a block, and around asynchronous copies; then right uses of
// those. There are four blocks.
// arch: sm_90
// flags: -lineinfo
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda_pipeline.h>

#include "races.cuh"

#pragma nv_diag_suppress static_var_with_dynamic_init
namespace cg = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;
#define PAIRED __cluster_dims__(2)

template <class Item> __device__ Item* in_other_block(Item* own) { return cg::cluster_group::map_shared_rank(own, B % 2 ^ 1); }
#define copy_async(to, from) __pipeline_memcpy_async(to, from, 4), __pipeline_commit()

SEED(no_grid_sync) {
    temp[I] = x[I];  // here
    mended ? cg::this_grid().sync() : __syncthreads();
    out[I] = temp[I ^ 256];  // here
}

SEED(no_second_grid_sync) {
    temp[I] = x[I];
    cg::this_grid().sync();
    out[I] = temp[I ^ 256];  // here
    if (mended) cg::this_grid().sync();
    temp[I] = -1;  // here
}

SEED(cluster_sync_for_grid, PAIRED) {
    temp[I] = x[I];  // here
    cg::cluster_group::sync();
    out[I] = temp[I ^ (mended ? 128 : 256)];  // here
}

// The first and last syncs of these keep both blocks alive while they reach into each other.
SEED(remote_read, PAIRED) {
    __shared__ int tile[128];
    cg::cluster_group::sync();
    tile[T] = x[I];  // here
    mended ? cg::cluster_group::sync() : __syncthreads();
    out[I] = in_other_block(tile)[T];  // here
    cg::cluster_group::sync();
}

SEED(remote_write, PAIRED) {
    __shared__ int tile[128];
    cg::cluster_group::sync();
    in_other_block(tile)[T] = x[I];  // here
    mended ? cg::cluster_group::sync() : __syncthreads();
    out[I] = tile[T];  // here
    cg::cluster_group::sync();
}

SEED(cluster_arrives_early, PAIRED) {
    __shared__ int tile[128];
    cg::cluster_group::sync();
    if (!mended) cg::cluster_group::barrier_arrive();
    tile[T] = x[I];  // here
    if (mended) cg::cluster_group::barrier_arrive();
    cg::cluster_group::barrier_wait();
    out[I] = in_other_block(tile)[T];  // here
    cg::cluster_group::sync();
}

SEED(across_named_barriers) {
    __shared__ int tile[128];
    tile[T] = x[I];  // here
    asm volatile("bar.sync %0, 64;" ::"r"(1 + T / 64) : "memory");
    out[I] = tile[T ^ (mended ? 32 : 64)];  // here
}

SEED(producer_arrives_early) {
    __shared__ int tile[64];
    if (T < 64) {
        if (!mended) asm volatile("bar.arrive 1, 128;" ::: "memory");
        tile[T] = x[I];  // here
        if (mended) asm volatile("bar.arrive 1, 128;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 128;" ::: "memory");
        out[I] = tile[T - 64];  // here
    }
}

SEED(write_after_arrive) {
    __shared__ int tile[128];
    __shared__ Barrier barrier;
    if (T == 0) init(&barrier, 128);
    __syncthreads();
    Barrier::arrival_token token;
    if (!mended) token = barrier.arrive();
    tile[T] = x[I];  // here
    if (mended) token = barrier.arrive();
    barrier.wait(std::move(token));
    out[I] = tile[T ^ 32];  // here
}

SEED(read_before_wait) {
    __shared__ int tile[128];
    __shared__ Barrier barrier;
    if (T == 0) init(&barrier, 128);
    __syncthreads();
    tile[T] = x[I];  // here
    auto token = barrier.arrive();
    if (mended) barrier.wait(std::move(token));
    out[I] = tile[T ^ 32];  // here
    if (!mended) barrier.wait(std::move(token));
}

SEED(copy_not_awaited) {
    __shared__ int tile[128];
    copy_async(tile + T, x + I);  // here
    if (mended) __pipeline_wait_prior(0);
    out[I] = tile[T];  // here
    __pipeline_wait_prior(0);
}

SEED(barrier_for_wait) {
    __shared__ int tile[128];
    copy_async(tile + T, x + I);  // here
    if (mended) __pipeline_wait_prior(0);
    __syncthreads();
    out[I] = tile[T ^ 32];  // here
    __pipeline_wait_prior(0);
}

SEED(wait_for_barrier) {
    __shared__ int tile[128];
    copy_async(tile + T, x + I);  // here
    __pipeline_wait_prior(0);
    if (mended) __syncthreads();
    out[I] = tile[T ^ 32];  // here
}

SEED(one_stage_too_few) {
    __shared__ int stages[3][128];
    ROLLED for (int stage = 0; stage < 3; stage++) copy_async(&stages[stage][T], x + 128 * stage + T);  // here
    __pipeline_wait_prior(mended ? 1 : 2);
    __syncthreads();
    out[I] = stages[0][T ^ 32] + stages[1][T ^ 32];  // here
    __pipeline_wait_prior(0);
}

SEED(stage_refilled_early) {
    __shared__ int stages[2][128];
    int sum = 0;
    ROLLED for (int round = 0; round <= 4; round++) {
        if (round < 4) __pipeline_memcpy_async(&stages[round % 2][T], x + 128 * round + T, 4);  // here
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        if (round > 0) sum += stages[(round - 1) % 2][T ^ 32];  // here
        if (mended) __syncthreads();
    }
    out[I] = sum;
}

// In these two, two warps fill a ring of two slots, and the other two empty it.
RIGHT(ring_of_barriers) {
    __shared__ int slots[2][64];
    __shared__ Barrier is_free[2], is_full[2];
    if (T < 2) init(is_free + T, 128), init(is_full + T, 128);
    __syncthreads();
    if (T >= 64) (void)is_free[0].arrive(), (void)is_free[1].arrive();
    ROLLED for (int round = 0; round < 8; round++) {
        int slot = round % 2;
        (T < 64 ? is_free : is_full)[slot].arrive_and_wait();
        if (T < 64) slots[slot][T] = x[64 * round + T];
        else out[I] += slots[slot][127 - T];
        (void)(T < 64 ? is_full : is_free)[slot].arrive();
    }
}

RIGHT(ring_of_named_barriers) {
    __shared__ int slots[2][64];
    ROLLED for (int round = 0; round < 8; round++) {
        int slot = round % 2, is_free = 1 + slot, is_full = 3 + slot;
        if (T >= 64 || round >= 2) asm volatile("bar.sync %0, 128;" ::"r"(T < 64 ? is_free : is_full) : "memory");
        if (T < 64) slots[slot][T] = x[64 * round + T];
        else out[I] += slots[slot][127 - T];
        if (T < 64 || round < 6) asm volatile("bar.arrive %0, 128;" ::"r"(T < 64 ? is_full : is_free) : "memory");
    }
}

RIGHT(copy_bound_to_barrier) {
    __shared__ int tile[128];
    __shared__ Barrier barrier;
    if (T == 0) init(&barrier, 128);
    __syncthreads();
    ROLLED for (int round = 0; round < 4; round++) {
        cuda::memcpy_async(tile + T, x + 128 * round + T, cuda::aligned_size_t<4>(4), barrier);
        barrier.arrive_and_wait();
        out[I] += tile[T ^ 32];
        __syncthreads();
    }
}

RIGHT(steps_of_a_grid) {
    out[I] = x[I];
    ROLLED for (int step = 0; step < 6; step++) {
        cg::this_grid().sync();
        (step % 2 ? out : temp)[I] = (step % 2 ? temp : out)[(I + 100) % 512];
    }
}
