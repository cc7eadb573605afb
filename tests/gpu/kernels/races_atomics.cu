// Races around atomics, fences, flags and locks. There are four blocks.
// flags: -lineinfo
#include <cuda/atomic>

#include "races.cuh"

SEED(plain_histogram) {
    __shared__ int bins[128];
    bins[T] = 0;
    __syncthreads();
    mended ? atomicAdd(bins + x[I] % 32, 1) : bins[x[I] % 32]++;  // here
    __syncthreads();
    out[I] = bins[T];
}

SEED(bins_cleared_late) {
    __shared__ int bins[128];
    bins[T] = 0;  // here
    if (mended) __syncthreads();
    atomicAdd(bins + x[I] % 32, 1);  // here
    __syncthreads();
    out[I] = bins[T];
}

SEED(total_read_early) {
    __shared__ int total;
    if (T == 0) total = 0;
    __syncthreads();
    atomicAdd(&total, x[I]);  // here
    if (mended) __syncthreads();
    out[I] = total;  // here
}

SEED(total_cleared_in_kernel) {
    int* total = out + (mended ? B : 0);
    if (mended ? T == 0 : I == 0) *total = 0;  // here
    __syncthreads();
    atomicAdd(total, 1);  // here
}

SEED(block_scope_in_grid) {
    atomicAdd_block(out + (mended ? B : 0), 1);  // here
}

SEED(mixed_scopes) {
    if (I == 0) atomicAdd(out, 1);  // here
    if (I == (mended ? 32 : 128)) atomicAdd_block(out, 2);  // here
}

SEED(plain_ticket) {
    int slot = mended ? atomicAdd(flags, 1) : flags[0]++;  // here
    atomicAdd(out + slot, 1);
}

SEED(flag_without_fence) {
    if (I == 0) {
        *temp = x[7];  // here
        if (mended) __threadfence();
        atomicExch(flags, 1);
    }
    if (I == 128) await(flags), *out = *temp;  // here
}

SEED(flag_with_block_fence) {
    if (I == 0) {
        *temp = x[7];  // here
        mended ? __threadfence() : __threadfence_block();
        atomicExch(flags, 1);
    }
    if (I == 128) await(flags), *out = *temp;  // here
}

SEED(fence_before_write) {
    if (I == 0) {
        __threadfence();
        *temp = x[7];  // here
        if (mended) __threadfence();
        atomicExch(flags, 1);
    }
    if (I == 128) await(flags), *out = *temp;  // here
}

SEED(write_after_flag) {
    if (I == 0) {
        if (!mended) publish(flags);
        *temp = x[7];  // here
        if (mended) publish(flags);
    }
    if (I == 128) await(flags), *out = *temp;  // here
}

SEED(relaxed_flag) {
    cuda::atomic_ref<int, cuda::thread_scope_device> flag(*flags);
    if (I == 0) {
        *temp = x[7];  // here
        flag.store(1, mended ? cuda::memory_order_release : cuda::memory_order_relaxed);
    }
    if (I == 128) {
        while (!flag.load(cuda::memory_order_acquire)) {}
        *out = *temp;  // here
    }
}

SEED(volatile_flag_in_shared) {
    __shared__ int message;
    __shared__ volatile int is_ready;
    if (T == 0) is_ready = 0;
    __syncthreads();
    if (T == 0) {
        message = x[I];  // here
        if (mended) __threadfence_block();
        is_ready = 1;
    }
    if (T == 32) {
        while (!is_ready) {}
        __threadfence_block();
        out[B] = message;  // here
    }
}

SEED(flag_before_block_is_done) {
    if (B == 0) temp[T] = x[T];  // here
    if (mended) __syncthreads();
    if (I == 0) publish(flags);
    if (I == 128) await(flags);
    __syncthreads();
    if (B == 1) out[T] = temp[T];  // here
}

SEED(only_one_thread_waits) {
    if (B == 0) temp[T] = x[T];  // here
    __syncthreads();
    if (I == 0) publish(flags);
    if (I == 128) await(flags);
    if (mended) __syncthreads();
    if (B == 1) out[T] = temp[T];  // here
}

SEED(wrong_flag) {
    if (T == 0 && B < 2) temp[B] = x[6 + B], publish(flags + B);  // here
    if (I == 256) await(flags + mended), *out = temp[1];  // here
}

SEED(last_block_without_fence) {
    if (T != 0) return;
    temp[B] = x[I];  // here
    if (mended) __threadfence();
    if (atomicAdd(flags, 1) != 3) return;
    __threadfence();
    *out = temp[0] + temp[1] + temp[2] + temp[3];  // here
}

SEED(unlock_without_fence) {
    if (T != 0) return;
    lock(flags);
    *out += x[I];  // here
    if (mended) __threadfence();
    atomicExch(flags, 0);
}

SEED(two_locks) {
    int* mutex = flags + (mended ? 0 : B % 2);
    if (T != 0) return;
    lock(mutex);
    *out += x[I];  // here
    unlock(mutex);
}

SEED(one_skips_the_lock) {
    if (T != 0) return;
    if (mended || B != 2) lock(flags);
    *out += x[I];  // here
    if (mended || B != 2) unlock(flags);
}

SEED(store_after_unlock) {
    if (T != 0) return;
    lock(flags);
    int sum = *out + x[I] + 1; if (!mended) unlock(flags); *out = sum;  // here
    if (mended) unlock(flags);
}
