// What is ordered before a thread, and how each synchronization adds to that.
//
// Barriers and whole warps are followed exactly. All else errs towards "ordered", which can hide a race but not make one up.
#pragma once
#include "state.cuh"

const u32 ALL_LANES = ~0u;
// `FLAG_BYTES` on the host has room for this many.
const u32 FLAG_BITS = 16;
// Barriers, after the sixteen named ones of a block.
const u32 WHOLE_BLOCK = 16, WHOLE_CLUSTER = 17;

INLINE u32 epoch_start(u32 clock) { return clock - step_of(clock); }
INLINE u64 warp_bit(u64 id) { return 1ull << number_of(id) / 32; }
INLINE u64 block_bit(u64 id) { return 1ull << (32 + block_of(id) % 32); }

// A clock that is later than all of the thread's accesses.
INLINE u32 next_clock(const Thread& me, bool must_step) {
    return me.clock + ((me.is_dirty || must_step) && step_of(me.clock) != step_of(~0u));
}

// A long wait must not use up a thread's steps, so once half of them are gone, an atomic load causes no further one.
INLINE bool is_late_poll(u32 kind, u32 clock) {
    return (kind & (ATOMIC | WRITES)) == ATOMIC && step_of(clock) > step_of(~0u) / 2;
}

// One more than the clock up to which fences have published the accesses of a thread, a warp or a block.
struct Published {
    u32 *thread, *warp, *block;
};

INLINE Published published(u64 id, bool to_device) {
    u32 threads = 1 << plan.thread_bits, number = number_of(id);
    u64 row = (block_of(id) & plan.published_mask) * 2 + to_device;
    u32* words = at<u32>(plan.published) + row * (threads + 33);
    return {words + number, words + threads + number / 32, words + threads + 32};
}

INLINE u32 latest(Published it) { return max(load(it.thread), max(load(it.warp), load(it.block))); }

// Whether an earlier access of another thread happens before one of this kind, although no barrier lies between.
INLINE bool is_ordered(const Thread& me, u64 earlier, u32 kind) {
    u64 id = id_of(earlier);
    u32 clock = clock_of(earlier);
    if (is_pending(earlier)) return false;
    bool is_of_block = block_of(id) == block_of(me.id);
    if (id / 32 == me.id / 32) {
        u32 known = me.group >> id % 32 & 1 ? me.group_known : me.warp_known;
        if (clock < known + is_late_poll(earlier, clock)) return true;
    }
    // A flag is itself set at the clock that it tells of. What it publishes came before a fence, which is a step.
    u32 needed = clock + !(earlier & ATOMIC);
    if (!(me.heard.of & (is_of_block ? warp_bit(id) : block_bit(id))) || me.heard.clock < needed) return false;
    // Whoever has seen a counter or a flag may reset it.
    if (earlier & ATOMIC && kind & WRITES) return true;
#pragma unroll 1
    for (int to_device = !is_of_block; to_device < 2; to_device++)
        if (latest(published(id, to_device)) > needed) return true;
    return false;
}

HOOK void occ_race_fence(u64 thread, u32 to_device) {
    Together warp;
    Thread& me = thread_at(thread);
    me.clock = next_clock(me, false);
    me.is_dirty = false;
    Published mine = published(me.id, to_device);
    // A fence also publishes what is ordered before it.
    u32 block_known = max(epoch_start(me.clock), me.heard.of & block_bit(me.id) ? me.heard.clock : 0);
    atomicMax(mine.thread, me.clock + 1);
    if (me.group_known > epoch_start(me.clock)) atomicMax(mine.warp, me.group_known + 1);
    if (block_known >= load(mine.block) && block_known > 0) atomicMax(mine.block, block_known + 1);
}

// Flags that collide pass on each other's order.
INLINE Heard* flag(u64 key) { return at<Heard>(plan.flags) + (key * 0x9e3779b97f4a7c15 >> (64 - FLAG_BITS)); }

INLINE Heard* flag_at(const Thread& me, u64 address, u32 code) {
    if (code & SHARED) address = 1ull << 62 | (u64)owner_of(me, address) << 24 | offset_of(address);
    return flag(address >> plan.flag_shift);
}

// A cluster has two in turn, so that a thread that departs late does not hear of those who arrive at the next.
INLINE Heard* flag_of_barrier(const Thread& me, u32 barrier) {
    u64 owner = barrier == WHOLE_CLUSTER ? me.first_block : block_of(me.id);
    return flag(1ull << 63 | owner << 5 | (barrier + (barrier == WHOLE_CLUSTER && me.is_odd_phase)));
}

INLINE void add(Heard* to, Heard heard) {
    if (heard.of & ~load(&to->of)) atomicOr(&to->of, heard.of);
    if (heard.clock > load(&to->clock)) atomicMax(&to->clock, heard.clock);
}

INLINE void tell(const Thread& me, Heard* to) {
    add(to, {me.heard.of | warp_bit(me.id) | block_bit(me.id), max(me.heard.clock, me.clock)});
    // Whoever sees the flag must see this too.
    __threadfence();
}

INLINE void hear(Thread& me, const Heard* from) {
    me.heard = {me.heard.of | load(&from->of), max(me.heard.clock, load(&from->clock))};
}

INLINE void listen(Thread& me, const Heard* from) {
    __threadfence();
    hear(me, from);
    me.has_news = true;
}

// Before a flag is written, and after it is read.
HOOK void occ_race_tell(u64 thread, u32 code, u64 address) {
    Together warp;
    tell(thread_at(thread), flag_at(thread_at(thread), address, code));
}

HOOK void occ_race_listen(u64 thread, u32 code, u64 address) {
    listen(thread_at(thread), flag_at(thread_at(thread), address, code));
}

// A barrier of some of a block's threads, or of a cluster, is a flag too.
HOOK void occ_race_arrive(u64 thread, u32 barrier) {
    Together warp;
    Thread& me = thread_at(thread);
    me.is_odd_phase ^= barrier == WHOLE_CLUSTER;
    tell(me, flag_of_barrier(me, barrier));
}

HOOK void occ_race_depart(u64 thread, u32 barrier) {
    Thread& me = thread_at(thread);
    if (barrier == WHOLE_BLOCK) hear(me, flag_of_barrier(me, barrier));
    else listen(me, flag_of_barrier(me, barrier));
}

// All threads of a block must end an epoch at the same barrier. A site that `WRITES` lies after all barriers.
HOOK void occ_race_meet(u64 thread, u32 code) {
    Thread& me = thread_at(thread);
    if (me.has_ended || has_run_out(epoch_start(me.clock))) return;
    me.has_ended = code & WRITES;
    u32 lanes = __activemask(), first = __ffs(lanes) - 1;
    if (__shfl_sync(lanes, code, first) == code && me.id % 32 != first) return;
    u64 mine = record(me, code), other = atomicExch(at<u64>(plan.meetings) + (block_of(me.id) & plan.slot_mask), mine);
    if (other && !differ(other, mine, plan.block | plan.epoch) && site_of(other) != site_of(mine) && !(other & mine & WRITES))
        report(DIVERGENT_BARRIER, mine & WRITES ? other : mine, mine & WRITES ? mine : other, 0, false);
}

// Before a barrier of the whole block.
HOOK void occ_race_barrier(u64 thread) {
    Thread& me = thread_at(thread);
    if (me.has_news) add(flag_of_barrier(me, WHOLE_BLOCK), me.heard);
    if (!has_run_out(epoch_start(me.clock))) me.clock = epoch_start(me.clock) + (1 << plan.step_bits);
    me.warp_known = me.group_known = me.clock;
    me.group = 0;
    me.is_dirty = me.is_in_crowd = me.has_news = false;
}

// Joins one value of each lane. Mostly they are equal, which takes one trip.
template <class Join> INLINE u32 join(u32 lanes, u32 mine, Join both) {
    u32 all = 0;
    while (u32 rest = __ballot_sync(lanes, both(all, mine) != all)) all = both(all, __shfl_sync(lanes, mine, __ffs(rest) - 1));
    return all;
}

// Orders the lanes of a mask, and gives those that have not exited.
INLINE u32 synchronize(Thread& me, u32 mask) {
    auto later = [](u32 a, u32 b) { return max(a, b); };
    auto either = [](u32 a, u32 b) { return a | b; };
    u32 present = __ballot_sync(mask, true);
    me.clock = me.group_known = join(mask, next_clock(me, present != mask), later);
    me.is_dirty = false;
    me.warp_known = mask == ALL_LANES ? me.clock : join(mask, me.warp_known, later);
    if (mask != ALL_LANES) me.group = join(mask, me.group | mask, either);
    if (plan.has_flags && __any_sync(mask, me.has_news)) {
        u64 blocks = join(mask, me.heard.of >> 32, either);
        me.heard = {blocks << 32 | join(mask, me.heard.of, either), join(mask, me.heard.clock, later)};
        me.has_news = true;
    }
    return present;
}

INLINE bool is_in_mask(const Thread& me, u32 code, u32 mask) {
    if (mask >> me.id % 32 & 1) return true;
    report(OUTSIDE_MASK, record(me, code), 0, mask, false);
    return false;
}

HOOK void occ_race_warp(u64 thread, u32 code, u32 mask) {
    Thread& me = thread_at(thread);
    if (is_in_mask(me, code, mask)) synchronize(me, mask);
}

enum Shuffle { UP, DOWN, BUTTERFLY, INDEX };

// For a shuffle whose result is surely used. A reduction leaves garbage in all lanes but one, so only that one is judged.
HOOK void occ_race_shuffle(u64 thread, u32 code, u32 mask, u32 mode, u32 b, u32 c) {
    Thread& me = thread_at(thread);
    if (!is_in_mask(me, code, mask)) return;
    u32 present = synchronize(me, mask);
    int lane = me.id % 32, segment = c >> 8 & 31, limit = (lane & segment) | (c & 31 & ~segment);
    if (present == ALL_LANES || lane != (mode == UP ? 31 - __clz(present) : __ffs(present) - 1)) return;
    int distance = b & 31;
    int source = mode == UP ? lane - distance
               : mode == DOWN ? lane + distance
               : mode == BUTTERFLY ? lane ^ distance : (lane & segment) | (distance & ~segment);
    if ((mode == UP ? source >= limit : source <= limit) && !(present >> source & 1))
        report(ABSENT_LANE, record(me, code), source, mask, false);
}
