// What the detector keeps: the host's plan, each thread's clock, and the record of an access.
#pragma once

typedef unsigned int u32;
typedef unsigned long long u64;

#define HOOK extern "C" __device__ __noinline__
#define METHOD __device__ __forceinline__
#define INLINE static METHOD

// The shadow of some memory. A cell stands for `1 << shift` bytes.
struct Cells {
    u64 shift;
    // The address of each cell's last plain store.
    u64 stores;
    // The address of two other accesses for each cell; 0 if the kernel makes none.
    u64 others;
};

struct Watched {
    u64 start, bytes;
    Cells cells;
};

// `Layout::plan` writes these words.
struct Plan {
    u64 finding;
    u64 thread_bits, site_shift, thread_shift, clock_shift, step_bits;
    // The fields of a record, where they lie. `warp` includes the block, `thread` the warp, and `clock` the epoch.
    u64 block, warp, thread, epoch, clock, value;
    u64 cluster[3], cluster_size;
    // Whether the kernel passes order on through flags.
    u64 has_flags;
    u64 flag_shift, flags, published;
    // A block's place among `published`, and among `meetings` and `shared`, is these bits of its number.
    u64 published_mask, slot_mask;
    u64 meetings, shared_bytes;
    Cells shared;
    u64 watched_count;
    Watched watched[64];
};

__constant__ Plan occ_race_plan;
#define plan occ_race_plan

// `Finding::read` reads these words.
struct Finding {
    u64 fault, first, second, address, is_shared;
    u64 gaps[4];
    u64 variables[1];
};

enum Fault { RACE = 1, DIVERGENT_BARRIER, OUTSIDE_MASK, ABSENT_LANE };
enum Gap { CLOCK_RAN_OUT, TOO_MANY_COPIES, SLOT_WAS_SHARED };

// The low bits of a site's code. Those of `KIND` go into its records.
enum Bits { WRITES = 1, ATOMIC = 2, OF_BLOCK = 4, KIND = 7, SHARED = 8, PENDING = 16, SITE_SHIFT = 8 };
// In a record: other threads have stored the same value, in no order.
const u64 CROWD = 8;

// All that has come to a thread, or to a flag, through flags.
struct Heard {
    // A bit for each warp of a block, and above those one for each block, modulo 32.
    u64 of;
    // The latest clock among them.
    u32 clock;
};

struct Copy {
    u32 address;
    unsigned short bytes, group;
};

const u32 MAX_COPIES = 64;

// A clock is an epoch, which counts the block's barriers, above a step, which counts other synchronizations.
struct Thread {
    // Its block, above its own number.
    u64 id;
    u32 clock;
    // Whether it has made an access at this clock, and whether it has joined a crowd in this epoch.
    bool is_dirty, is_in_crowd;
    // Whether it has heard something since the last barrier, and whether it is past all barriers.
    bool has_news, has_ended;
    // What its warp did before `warp_known` is ordered before it, as is what the lanes of `group` did before `group_known`.
    u32 warp_known, group_known, group;
    // Its asynchronous copies are a ring. Only a kernel that makes some has room for it.
    unsigned char oldest, next;
    unsigned short committed;
    // The first block of its cluster, whose blocks are numbered by their ranks.
    u32 first_block;
    // Whether it has arrived at the cluster's barrier an odd number of times.
    bool is_odd_phase;
    Heard heard;
    Copy copies[MAX_COPIES];
};

static_assert(sizeof(Thread) == 56 + 8 * MAX_COPIES, "see `thread_bytes`");

INLINE Thread& thread_at(u64 address) {
    Thread* thread = (Thread*)__cvta_local_to_generic(address);
    __builtin_assume(__isLocal(thread));
    return *thread;
}

template <class T> INLINE T* at(u64 address) {
    T* pointer = (T*)address;
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

// The lanes that enter a hook together leave it together, or the kernel would see another `__activemask()` than it does alone.
struct Together {
    u32 lanes = __activemask();
    METHOD ~Together() { __syncwarp(lanes); }
};

// It passes the L1 cache by.
template <class T> INLINE T load(const T* pointer) { return *(const volatile T*)pointer; }

INLINE u64 low(u64 value, u32 bits) { return value & ((1ull << bits) - 1); }

INLINE u32 block_of(u64 id) { return id >> plan.thread_bits; }
INLINE u32 number_of(u64 id) { return low(id, plan.thread_bits); }
INLINE u32 step_of(u32 clock) { return low(clock, plan.step_bits); }
INLINE u32 last_clock() { return plan.clock >> plan.clock_shift; }

// A record has, from the top: a hash of the stored value, the clock, the thread, the site, `CROWD` and the kind.
INLINE u64 record(const Thread& me, u32 code) {
    u64 site = (u64)(code >> SITE_SHIFT) << plan.site_shift | (code & KIND);
    return (u64)me.clock << plan.clock_shift | me.id << plan.thread_shift | site;
}

INLINE u64 id_of(u64 record) { return (record & plan.thread) >> plan.thread_shift; }
INLINE u32 clock_of(u64 record) { return (record & plan.clock) >> plan.clock_shift; }
INLINE bool differ(u64 a, u64 b, u64 field) { return (a ^ b) & field; }
// An asynchronous copy has the last clock until its thread has waited for it.
INLINE bool is_pending(u64 record) { return !differ(record, ~0ull, plan.clock); }
INLINE u32 site_of(u64 record) { return low(record, plan.thread_shift) >> plan.site_shift; }

// The first fault of a launch is kept.
INLINE void report(Fault fault, u64 first, u64 second, u64 address, bool is_shared) {
    Finding* finding = at<Finding>(plan.finding);
    if (load(&finding->fault) == 0 && atomicCAS(&finding->fault, 0, fault) == 0) {
        finding->first = first;
        finding->second = second;
        finding->address = address;
        finding->is_shared = is_shared;
    }
}

INLINE void note(Gap gap) { at<Finding>(plan.finding)->gaps[gap] = 1; }

// With the last step or epoch a thread records nothing, so every recorded clock can still be passed.
INLINE bool has_run_out(u32 clock) {
    return step_of(clock) == step_of(~0u) || clock >> plan.step_bits == last_clock() >> plan.step_bits;
}

INLINE u32 cluster_size() { return plan.cluster_size; }

// The block whose shared memory an address lies in. Above its offset, the address has that block's rank in the cluster.
INLINE u32 owner_of(const Thread& me, u32 address) {
    return me.first_block + (cluster_size() == 1 ? 0 : address >> 24);
}

INLINE u32 offset_of(u32 address) { return address & 0xffffff; }

HOOK void occ_race_begin(u64 thread) {
    Thread& me = thread_at(thread);
    u32 x = plan.cluster[0], y = plan.cluster[1], z = plan.cluster[2];
    u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    me.first_block = block;
    if (cluster_size() > 1) {
        u32 cluster = (blockIdx.z / z * (gridDim.y / y) + blockIdx.y / y) * (gridDim.x / x) + blockIdx.x / x;
        me.first_block = cluster * cluster_size();
        block = me.first_block + (blockIdx.z % z * y + blockIdx.y % y) * x + blockIdx.x % x;
    }
    me.id = (u64)block << plan.thread_bits | (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    me.clock = me.warp_known = me.group_known = me.group = 0;
    me.is_dirty = me.is_in_crowd = me.has_news = me.has_ended = me.is_odd_phase = false;
    me.oldest = me.next = me.committed = 0;
    me.heard = {};
}

// Tells the host where a shared variable lies.
HOOK void occ_race_variable(u64 thread, u32 position, u32 address) {
    if (thread_at(thread).id == 0) at<Finding>(plan.finding)->variables[position] = offset_of(address);
}
