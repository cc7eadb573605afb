// Races in shared memory, between the warps of a block.
// flags: -lineinfo
#include "races.cuh"

SEED(reverse) {
    __shared__ int tile[128];
    tile[T] = x[I];  // here
    if (mended) __syncthreads();
    out[I] = tile[127 - T];  // here
}

SEED(one_pair) {
    __shared__ int tile[128];
    tile[T] = x[I];  // here
    if (mended) __syncthreads();
    if (I == 228) out[I] = tile[3];  // here
}

SEED(overwrite) {
    __shared__ int tile[128];
    tile[T] = x[I];
    __syncthreads();
    int other = tile[T ^ 64];  // here
    if (mended) __syncthreads();
    tile[T] = other + 1;  // here
    __syncthreads();
    out[I] = tile[T ^ 1];
}

SEED(tree_sum) {
    __shared__ int tile[128];
    tile[T] = x[I];
    __syncthreads();
    ROLLED for (int step = 64; step; step /= 2) {
        if (T < step) tile[T] += tile[T + step];  // here
        if (mended) __syncthreads();
    }
    __syncthreads();
    out[I] = tile[0];
}

SEED(scan_in_place) {
    __shared__ int tile[128];
    tile[T] = x[I];
    __syncthreads();
    ROLLED for (int step = 1; step < 128; step *= 2) {
        int before = T >= step ? tile[T - step] : 0;  // here
        if (mended) __syncthreads();
        tile[T] += before;  // here
        __syncthreads();
    }
    out[I] = tile[T];
}

SEED(broadcast) {
    __shared__ int first;
    if (T == 0) first = x[I];  // here
    if (mended) __syncthreads();
    out[I] = first;  // here
}

SEED(all_write) {
    __shared__ int first;
    if (!mended || T == 0) first = x[I];  // here
    __syncthreads();
    out[I] = first;
}

// Of all that read it, only those of other warps race with the write.
SEED(early_reset) {
    __shared__ int first;
    if (T == 0) first = x[I];
    __syncthreads();
    int seen = first;  // here
    mended ? __syncthreads() : __syncwarp();
    if (T == 0) first = -1;  // here
    __syncthreads();
    out[I] = seen + first;
}

SEED(late_halo) {
    __shared__ int tile[129];
    tile[T] = x[I];
    __syncthreads();
    if (T == 0) tile[128] = x[I] + 128;  // here
    if (mended) __syncthreads();
    out[I] = tile[T + 1];  // here
}

SEED(one_buffer_of_two) {
    __shared__ int tiles[2][128];
    int sum = 0;
    ROLLED for (int round = 0; round < 4; round++) {
        int* tile = tiles[mended ? round % 2 : 0];
        tile[T] = x[I] + round;  // here
        __syncthreads();
        sum += tile[T ^ 32];  // here
    }
    out[I] = sum;
}

// Its block is 16 by 8.
SEED(flip_rows) {
    __shared__ int tile[8][17];
    int row = threadIdx.y, at = I + 16 * row;
    tile[row][T] = x[at];  // here
    if (mended) __syncthreads();
    out[at] = tile[7 - row][T];  // here
}

SEED(carved_too_close) {
    extern __shared__ int dynamic[];
    int *plus = dynamic, *minus = dynamic + (mended ? 128 : 127);
    plus[T] = x[I];  // here
    minus[T] = -x[I];  // here
    __syncthreads();
    out[I] = plus[T ^ 1] - minus[T ^ 1];
}

SEED(shared_bytes) {
    __shared__ unsigned char tile[128];
    tile[T % 32 * 4 + WARP] = T;  // here
    if (mended) __syncthreads();
    out[I] = tile[T];  // here
}

SEED(halves_as_words) {
    __shared__ __align__(4) unsigned short tile[128];
    tile[T] = x[I];  // here
    if (mended) __syncthreads();
    if (T >= 64) out[I] = ((int*)tile)[T - 64];  // here
}

// Only the last of the four values is late.
SEED(end_of_a_vector) {
    __shared__ __align__(16) int tile[128];
    if (T != 127) tile[T] = x[I];
    __syncthreads();
    if (T == 127) tile[T] = x[I];  // here
    if (mended) __syncthreads();
    int4 four = ((int4*)tile)[T % 32];  // here
    out[I] = four.x + four.y + four.z + four.w;
}

SEED(bit_fields) {
    __shared__ struct { unsigned char low : 4, : mended ? 0 : 1, high : 3; } pairs[64];
    if (T < 64) pairs[T] = {};
    __syncthreads();
    if (T < 64) pairs[T].low = x[I] % 4 + 1;  // here
    __syncwarp();
    if (T >= 64) pairs[T - 64].high = x[I] % 2 + 1;  // here
    __syncthreads();
    out[I] = pairs[T % 64].low + pairs[T % 64].high;
}

SEED(through_functions) {
    struct Cells {
        static __device__ __noinline__ void put(int* cell, int value) { *cell = value; }  // here
        static __device__ __noinline__ int get(const int* cells, int at) { return cells[at]; }  // here
    };
    __shared__ int tile[128];
    Cells::put(tile + T, x[I]);
    if (mended) __syncthreads();
    out[I] = Cells::get(tile, T ^ 32);
}

SEED(through_inlined_functions) {
    __shared__ int tile[128];
    auto put = [](int* cell, int value) {
        atomicExch(cell, value);  // here
    };
    auto across = [&](int value) {
        put(tile + T, value);
        if (mended) __syncthreads();
        return tile[T ^ 32];  // here
    };
    out[I] = across(x[I]);
}

SEED(either_space) {
    __shared__ int tile[128];
    int* row = x[1] ? tile : temp + 128 * B;
    row[T] = x[I];  // here
    if (mended) __syncthreads();
    out[I] = row[T ^ 32];  // here
}

// The results of these two are right in spite of the race.
SEED(clamp_changes_nothing) {
    __shared__ int tile[128];
    tile[T] = x[I];
    __syncthreads();
    tile[T] = min(tile[T], 1000);  // here
    if (mended) __syncthreads();
    out[I] = tile[T ^ 32];  // here
}

SEED(sleep_for_barrier) {
    __shared__ int tile[128];
    tile[T] = x[I];  // here
    mended ? __syncthreads() : __nanosleep(200000);
    out[I] = tile[T ^ 32];  // here
}
