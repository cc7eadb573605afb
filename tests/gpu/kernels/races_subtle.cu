// Right programs that the detector could mistake. They run in the interpreter of occ-image's tests, with four blocks.
// arch: sm_90
// flags: -lineinfo
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/semaphore>
#include <cuda_pipeline.h>

#include "races.cuh"

#pragma nv_diag_suppress static_var_with_dynamic_init
namespace cg = cooperative_groups;
using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

// The compiler loads all four words at once.
RIGHT(gap_in_a_load) {
    __shared__ int4 tile[128];
    tile[T] = {x[I], 1, 2, 3};
    __syncthreads();
    tile[T].y = 0;
    int4 other = tile[T ^ 1];
    out[I] = other.x + other.z + other.w;
    __syncthreads();
    temp[I] = tile[T ^ 2].y;
}

RIGHT(first_lane_is_unused) {
    int4* items = (int4*)temp;
    if (B != 0) return;
    int4 other = items[T ^ 1];
    items[T].x = other.y + other.z + other.w + T;
}

// The reader follows only one of two blocks that store the same value.
RIGHT(flag_after_same_value) {
    if (T != 0 || B == 1) return;
    if (B < 3) *temp = 7;
    if (B == 2) publish(flags);
    if (B == 3) {
        while (!Flag(*flags).load(cuda::memory_order_acquire)) {}
        *out = *temp;
    }
}

// The compiler makes one store of the two.
RIGHT(store_before_returning) {
    __shared__ int tile[128];
    int* own = out + I;
    if (x[I] % 128 >= 96) {
        *own = 0;
        return;
    }
    tile[T] = x[I];
    __syncthreads();
    *own = tile[95 - T];
}

RIGHT(flag_is_read_again) {
    if (I == 0) atomicExch(flags, 7);
    if (I != 200) return;
    while (atomicAdd(flags, 0) == 0) {}
    *out = *flags;
}

RIGHT(last_reads_the_total) {
    if (T != 0) return;
    atomicAdd(temp, x[I]);
    __threadfence();
    if (atomicAdd(flags, 1) == gridDim.x - 1) *out = *temp, *temp = *flags = 0;
}

RIGHT(copies_of_one_source) {
    __shared__ int tile[32];
    __pipeline_memcpy_async(tile + LANE, x + LANE, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncwarp();
    out[I] = tile[LANE ^ 1];
}

// Each warp fills the same table for itself.
RIGHT(warps_fill_one_table) {
    __shared__ int table[32];
    ROLLED for (int round = 0; round < 2; round++) {
        table[LANE] = x[LANE] + round;
        __syncwarp();
        out[I] += table[LANE ^ 1];
        __syncthreads();
    }
}

RIGHT(blocks_fill_one_table) {
    temp[T] = x[T];
    __syncthreads();
    out[I] = temp[T ^ 64];
}

// A node is found by the value of an atomic, with no branch on it.
RIGHT(linked_list) {
    if (LANE != 0) return;
    temp[I + 1] = I;
    __threadfence();
    int before = atomicExch(flags, I + 1);
    __threadfence();
    out[I] = temp[before];
}

RIGHT(all_lanes_poll) {
    if (B > 0) {
        while (!__all_sync(ALL, Flag(flags[4 * (B - 1) + LANE % 4]).load(cuda::memory_order_acquire))) {}
        out[I] = temp[(I - 128) ^ 65];
    }
    temp[I] = x[I];
    __syncwarp();
    if (LANE == 0) Flag(flags[4 * B + WARP]).store(1, cuda::memory_order_release);
}

// As CUTLASS's semaphore for a serial split of K does it.
RIGHT(blocks_take_turns) {
    int state = -1;
    while (__syncthreads_and(state != B))
        if (T == 0) asm volatile("ld.global.acquire.gpu.b32 %0, [%1];" : "=r"(state) : "l"(flags));
    __syncthreads();
    out[(T + B) % 128] += x[I];
    __syncthreads();
    if (T == 0) asm volatile("st.global.release.gpu.b32 [%0], %1;" ::"l"(flags), "r"(B == 3 ? 0 : B + 1));
}

// The counter is used again, by the sense of a second word.
RIGHT(reversing_barrier) {
    volatile int* sense = flags + 1;
    ROLLED for (int round = 1; round < 4; round++) {
        (round % 2 ? temp : out)[I] = (round % 2 ? out : temp)[I ^ 128] + 1;
        __syncthreads();
        if (T == 0) {
            __threadfence();
            if (atomicAdd(flags, 1) == gridDim.x - 1) *flags = 0, __threadfence(), *sense = round;
            while (*sense != round) {}
            __threadfence();
        }
        __syncthreads();
    }
}

RIGHT(semaphore) {
    __shared__ cuda::binary_semaphore<cuda::thread_scope_block> gate;
    __shared__ int count;
    if (T == 0) new (&gate) decltype(gate)(1), count = 0;
    __syncthreads();
    if (LANE == 0) gate.acquire(), count += 1, gate.release();
    __syncthreads();
    out[I] = count;
}

RIGHT(groups_of_equal_keys) {
    __shared__ int counts[4][8];
    int key = x[I] * 5 % 8;
    if (LANE < 8) counts[WARP][LANE] = 0;
    __syncwarp();
    ROLLED for (int round = 0; round < 2; round++) {
        unsigned peers = __match_any_sync(ALL, key);
        int before = counts[WARP][key];
        __syncwarp(peers);
        if (LANE == __ffs(peers) - 1) counts[WARP][key] = before + __popc(peers);
        __syncwarp(peers);
    }
    out[I] = counts[WARP][key];
}

RIGHT(group_copies) {
    __shared__ __align__(16) int tile[128];
    auto block = cg::this_thread_block();
    ROLLED for (int round = 0; round < 2; round++) {
        cg::memcpy_async(block, tile, x + 128 * round, cuda::aligned_size_t<16>(512));
        cg::wait(block);
        out[I] += cg::inclusive_scan(cg::tiled_partition<16>(block), tile[T ^ 32]);
        block.sync();
    }
}

// The scan of the programming guide, whose lanes use what they get only under a condition.
RIGHT(scan_of_a_partial_warp) {
    if (T >= 116) return;
    unsigned mask = WARP == 3 ? 0xfffff : ALL;
    int value = x[I];
    for (int step = 1; step < 32; step *= 2) {
        int other = __shfl_up_sync(mask, value, step);
        if (LANE >= step) value += other;
    }
    out[I] = value + __shfl_sync(mask, value, 0);
}

// Each block is told by one that has only passed the word on.
RIGHT(relay) {
    if (T != 37 * B) return;
    if (B == 0) *temp = 7;
    else await(flags + B - 1);
    if (B == 3) *out = *temp;
    else publish(flags + B);
}
