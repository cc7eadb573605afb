// Races in buffers and variables, mostly between blocks. There are four blocks.
// flags: -lineinfo
#include "races.cuh"

__device__ int table[512], winner;

SEED(plain_total) {
    if (T == 0) mended ? atomicAdd(out, x[I]) : *out += x[I];  // here
}

SEED(no_barrier_in_global) {
    temp[I] = x[I];  // here
    if (mended) __syncthreads();
    out[I] = temp[I ^ 64];  // here
}

SEED(block_sync_for_grid) {
    temp[I] = x[I];  // here
    __syncthreads();
    out[I] = temp[I ^ (mended ? 64 : 128)];  // here
}

SEED(no_block_offset) {
    out[mended ? I : T] = x[I];  // here
}

SEED(rows_overlap_by_one) {
    ROLLED for (int at = T; at < (mended ? 128 : 129); at += 128)
        if (128 * B + at < 512) out[128 * B + at] = B + 1;  // here
}

SEED(stride_of_one_block) {
    ROLLED for (int at = I; at < 512; at += mended ? 512 : 128) out[at] += x[at];  // here
}

SEED(scatter_to_duplicates) {
    int* cell = out + x[I] % 511;
    mended ? atomicMax(cell, I) : *cell = I;  // here
}

// Of all that read it, only those of other blocks race with the write.
SEED(step_bumped_in_kernel) {
    int* step = temp + (mended ? B : 0);
    out[I] = x[I] + *step;  // here
    __syncthreads();
    if (I == 384) *step = 1;  // here
}

SEED(array_variable) {
    table[I] = x[I];  // here
    if (mended) __syncthreads();
    out[I] = table[I ^ 64];  // here
}

SEED(scalar_variable) {
    if (mended ? I == 0 : T == 0) winner = B;  // here
    out[I] = x[I];
}

SEED(bitmap) {
    mended ? atomicOr(out + I / 32, 1 << I % 32) : ((unsigned char*)out)[I / 8] |= 1 << I % 8;  // here
}

// In the twin, the two halves of each word belong to different blocks.
SEED(interleaved_halves) {
    ((short*)out)[T * (mended ? 4 : 3) + B] = B + 1;  // here
}

SEED(vectors_cover_the_tail) {
    if (I < (mended ? 127 : 128)) ((int4*)out)[I] = {1, 1, 1, 1};  // here
    if (I > 508) out[I] = 2;  // here
}

SEED(byte_in_a_double) {
    if (I == 0) ((double*)temp)[0] = x[3];  // here
    if (I == 511) ((char*)temp)[mended ? 8 : 7] = 1;  // here
    out[I] = x[I];
}

SEED(add_in_function) {
    struct Totals {
        static __device__ __noinline__ void add(int* total, int value) { *total += value; }  // here
    };
    if (LANE == 0) Totals::add(out + (mended ? 4 * B : 0) + WARP, 1);
}

SEED(cached_load) {
    temp[I] = x[I];  // here
    out[I] = __ldg((mended ? x : temp) + (I ^ 128));  // here
}

// `x` and `out` are the same memory.
SEED(in_place) {
    int value = x[mended ? I : I ^ 128];  // here
    out[I] = value + 1;  // here
}
