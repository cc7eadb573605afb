// Programs that have no race, though their threads share memory. They run with hundreds of blocks.
// flags: -lineinfo
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp16.h>

#include "races.cuh"

namespace cg = cooperative_groups;

// Every thread gets the sum.
__device__ __noinline__ int block_sum(int value) {
    __shared__ int parts[4];
    ROLLED for (int step = 16; step; step /= 2) value += __shfl_down_sync(ALL, value, step);
    __syncthreads();
    if (LANE == 0) parts[WARP] = value;
    __syncthreads();
    return parts[0] + parts[1] + parts[2] + parts[3];
}

// Blocks take their tiles in the order in which they start, so a block waits only for those that run.
__device__ inline int next_tile(int* counter) {
    __shared__ int tile;
    __syncthreads();
    if (T == 0) tile = atomicAdd(counter, 1);
    __syncthreads();
    return tile;
}

// The scheme of the programming guide's section on fences: the total replaces the first partial sum.
__device__ unsigned finished;
RIGHT(last_block) {
    __shared__ bool is_last;
    volatile int* sums = temp;
    int sum = block_sum(x[I]);
    if (T == 0) {
        sums[B] = sum;
        __threadfence();
        is_last = atomicInc(&finished, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last) return;
    sum = 0;
    ROLLED for (int at = T; at < gridDim.x; at += 128) sum += sums[at];
    sum = block_sum(sum);
    if (T == 0) *out = sums[0] = sum, finished = 0;
}

// Both scans give each tile the sum of those before it. A status is 1 for a tile's own sum, and 2 for its prefix.
RIGHT(look_back_packed) {
    int tile = next_tile(flags), sum = block_sum(x[128 * tile + T]), before = 0;
    if (T != 0) return;
    auto words = (volatile long long*)temp;
    words[tile] = 1ll << 32 | sum;
    ROLLED for (int at = tile - 1; at >= 0; at--) {
        long long word;
        while (!(word = words[at])) {}
        before += int(word);
        if (word >> 32 == 2) break;
    }
    words[tile] = 2ll << 32 | (before + sum);
    out[tile] = before;
}

RIGHT(look_back_fenced) {
    volatile int* statuses = flags + 1;
    int tile = next_tile(flags), sum = block_sum(x[128 * tile + T]), before = 0;
    if (T != 0) return;
    temp[2 * tile] = sum;
    __threadfence();
    statuses[tile] = 1;
    ROLLED for (int at = tile - 1, status = 0; at >= 0 && status != 2; at--) {
        while (!(status = statuses[at])) {}
        __threadfence();
        before += temp[2 * at + status - 1];
    }
    temp[2 * tile + 1] = before + sum;
    __threadfence();
    statuses[tile] = 2;
    out[tile] = before;
}

RIGHT(spin_lock) {
    if (T == 0) lock(flags), *out += 1, unlock(flags);
}

RIGHT(lock_for_a_block) {
    if (T == 0) lock(flags + B % 8);
    __syncthreads();
    out[B % 8 * 128 + (T + B) % 128] += 1;
    __syncthreads();
    if (T == 0) unlock(flags + B % 8);
}

RIGHT(lanes_share_a_lock) {
    __shared__ int mutex, count;
    if (T == 0) mutex = count = 0;
    __syncthreads();
    if (T % 8 == 0) lock(&mutex), count += 1, unlock(&mutex);
    __syncthreads();
    out[I] = count;
}

RIGHT(ticket_lock) {
    if (T != 0) return;
    volatile int* served = flags + 1;
    int ticket = atomicAdd(flags, 1);
    while (*served != ticket) {}
    __threadfence();
    *out += 1;
    __threadfence();
    *served = ticket + 1;
}

RIGHT(same_value) {
    __shared__ int first;
    __shared__ bool has_odd;
    first = x[128 * B], has_odd = false;
    __syncthreads();
    if (x[I] % 2) has_odd = true, *flags = 1;
    __syncthreads();
    out[I] = first + has_odd;
}

RIGHT(swap_loop) {
    if (LANE != 0) return;
    int *cell = out + B % 4, old = *cell, assumed;
    do {
        assumed = old;
        old = atomicCAS(cell, assumed, __float_as_int(__int_as_float(assumed) + 1));
    } while (old != assumed);
}

// The other half of each word is stored plainly.
RIGHT(half_atomics) {
    half* pair = (half*)(out + T);
    atomicAdd(pair, __float2half(1));
    if (B == 0) pair[1] = __float2half(2);
}

RIGHT(early_return) {
    __shared__ int tile[128];
    tile[T] = x[I];
    if (T >= 80) return;
    __syncthreads();
    out[I] = tile[79 - T];
}

RIGHT(barriers_in_uniform_branches) {
    __shared__ int tile[128];
    int value = x[I];
    ROLLED for (int round = 0; __syncthreads_or(round < B % 3 && T == 5); round++) {
        tile[T] = value;
        __syncthreads();
        value = tile[T ^ 32];
    }
    out[I] = value;
}

RIGHT(part_of_a_warp) {
    unsigned mask = __ballot_sync(ALL, LANE < 20);
    if (LANE >= 20) return;
    int sum = x[I];
    ROLLED for (int step = 16; step; step /= 2) {
        int other = __shfl_down_sync(mask, sum, step);
        if (LANE + step < 20) sum += other;
    }
    out[I] = __shfl_sync(mask, sum, 0);
}

RIGHT(tiles_and_reduce) {
    auto block = cg::this_thread_block();
    __shared__ cg::block_tile_memory<128> memory;
    int eight = cg::reduce(cg::tiled_partition<8>(block), x[I], cg::plus<int>());
    out[I] = eight + cg::reduce(cg::tiled_partition<64>(cg::this_thread_block(memory)), 1, cg::plus<int>());
}

RIGHT(compact) {
    if (x[I] % 3) return;
    auto active = cg::coalesced_threads();
    int start = active.thread_rank() == 0 ? atomicAdd(flags, active.size()) : 0;
    out[active.shfl(start, 0) + active.thread_rank()] = 1;
}

// Each block adds an item to a queue and then takes one, which another block may have added.
RIGHT(work_queue) {
    int *head = flags, *tail = flags + 1, *is_ready = flags + 2;
    int slot = next_tile(tail);
    temp[128 * slot + T] = x[I];
    __syncthreads();
    if (T == 0) publish(is_ready + slot);
    slot = next_tile(head);
    if (T == 0) await(is_ready + slot);
    __syncthreads();
    int item = temp[128 * slot + (T ^ 32)];
    out[item] = item;
}
