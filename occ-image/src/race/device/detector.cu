// The functions that a copy calls to find races. `scripts/compile-kernels.sh` turns this into detector.ptx.
//
// They use nothing newer than PTX 6.2 for sm_50, since they join the user's module.
#include "order.cuh"

INLINE bool is_store(u64 record) { return (record & (WRITES | ATOMIC)) == WRITES; }
INLINE bool is_same_value(u64 a, u64 b) { return !differ(a, b, plan.value); }

// One cell, as one access sees it.
template <bool is_shared> struct Visit {
    Thread& me;
    u64 address;
    u64 mine = 0;
    u64 *store = nullptr, *others = nullptr;

    // False if the address has no cell.
    METHOD bool locate() {
        if constexpr (is_shared) {
            u64 offset = (owner_of(me, address) & plan.slot_mask) * plan.shared_bytes + offset_of(address);
            return offset_of(address) < (u32)plan.shared_bytes && enter(plan.shared, offset);
        } else {
#pragma unroll 1
            for (const Watched* it = plan.watched; it < plan.watched + (u32)plan.watched_count; it++)
                if (address - it->start < it->bytes) return enter(it->cells, address - it->start);
            return false;
        }
    }

    METHOD bool enter(const Cells& cells, u64 offset) {
        store = at<u64>(cells.stores) + (offset >> (u32)cells.shift);
        if (is_shared || cells.others) others = at<u64>(cells.others) + 2 * (offset >> (u32)cells.shift);
        return true;
    }

    // False if the access is not to be recorded.
    METHOD bool begin(u32 code) {
        if (!locate()) return false;
        if (has_run_out(me.clock)) return note(CLOCK_RAN_OUT), false;
        if (!is_late_poll(code, me.clock)) me.is_dirty = true;
        mine = record(me, code);
        return true;
    }

    METHOD bool is_other_block(u64 record) const { return differ(record, mine, plan.block); }

    // The cells of shared memory are reused by later blocks, so a record of another cluster counts as none.
    METHOD u64 live(u64 record) const {
        if (!is_shared || record == 0 || !is_other_block(record)) return record;
        u32 block = block_of(id_of(record));
        if (block - me.first_block < cluster_size()) return record;
        if (block > me.first_block) note(SLOT_WAS_SHARED);
        return 0;
    }

    METHOD bool is_before_barrier(u64 record) const {
        return !is_other_block(record) && (record & plan.epoch) < (mine & plan.epoch);
    }

    // Whether it is none, this thread's own, or lies before a barrier of the block.
    METHOD bool is_plainly_ordered(u64 record) const {
        return record == 0 || (!differ(record, mine, plan.thread) && !is_pending(record)) || is_before_barrier(record);
    }

    // Whether the two would race, if nothing ordered them.
    METHOD bool conflicts(u64 earlier) const {
        if (!((earlier | mine) & WRITES)) return false;
        if (earlier & mine & ATOMIC) return (earlier | mine) & OF_BLOCK && is_other_block(earlier);
        if (is_store(earlier) && is_store(mine)) return !is_same_value(earlier, mine);
        if (!(earlier & CROWD) || mine & WRITES) return true;
        // Another of the crowd, which is not recorded, may be ordered before this read.
        return !(me.is_in_crowd || step_of(me.clock) > 0 || me.heard.of || (is_other_block(earlier) && me.clock > 0));
    }

    // Judges up to three live records. The loop keeps the code short, and so the registers few.
    METHOD void test(u64 earlier, u64 second, u64 third) const {
        if (is_plainly_ordered(earlier)) earlier = 0;
#pragma unroll 1
        for (; earlier | second | third; earlier = second, second = third, third = 0)
            if (!is_plainly_ordered(earlier) && conflicts(earlier) && !is_ordered(me, earlier, mine))
                report(RACE, earlier, mine, address, is_shared);
    }

    // How much a record adds to this access's own. A write that follows two threads far apart follows those between them.
    METHOD u32 worth(u64 record) const {
        if (record == 0) return 0;
        // What follows this access follows such a record too, but may conflict with that alone.
        if (is_before_barrier(record)) return !is_shared && differ(record, mine, KIND);
        if (!differ(record, mine, plan.warp) && clock_of(record) < me.warp_known) return differ(record, mine, KIND);
        u32 distance = is_other_block(record) ? 3 : differ(record, mine, plan.warp) ? 2 : differ(record, mine, plan.thread);
        return 2 * distance + differ(record, mine, KIND);
    }

    // Whether two records leave nothing for this access to add.
    METHOD bool is_covered(u64 last, u64 far) const {
        if (last == mine) return true;
        if (last == 0 || far == 0 || differ(last, mine, KIND) || differ(far, mine, KIND)) return false;
        if (differ(last, far, plan.block)) return cluster_size() == 1;
        bool are_now = min(last & plan.clock, far & plan.clock) >= (mine & plan.clock);
        return !is_other_block(last) && are_now && differ(last, far, plan.warp);
    }

    // Makes this the last of the other accesses, and keeps the one that is furthest from it. Gives the last before it.
    METHOD u64 add_other(u64 record, u64 far) const {
        u64 last = live(atomicExch(&others[0], record));
        for (u32 own = worth(last); own > 0 && own > worth(live(far));) {
            u64 seen = atomicCAS(&others[1], far, last);
            if (seen == far) break;
            far = seen;
        }
        return last;
    }

    // A load or an atomic. Each side records itself before it looks at the other's cell, so one of two sees the other.
    METHOD void access(u32 code, u32 lanes) {
        // Of neighbouring lanes that touch one address, the first and the last stand for all.
        u32 lane = me.id % 32, own = address;
        u32 before = __shfl_up_sync(lanes, own, 1), after = __shfl_down_sync(lanes, own, 1);
        bool is_between = lane % 31 != 0 && (lanes >> (lane - 1) & 7) == 7 && before == own && after == own;
        if (!begin(code) || !others) return;
        u64 last = load(&others[0]), far = load(&others[1]), stored = load(store);
        last = live(last);
        if (!is_between && !is_covered(last, live(far))) {
            last = add_other(mine, far);
            stored = load(store);
        }
        // Of a crowd, a read is judged against the first store alone.
        auto is_rival = [&](u64 it) { return mine & WRITES || (it & (WRITES | CROWD)) == WRITES; };
        test(live(stored), is_rival(last) ? last : 0, is_rival(far) ? live(far) : 0);
    }

    // A plain store. What a `PENDING` copy stores is known by the address that it comes from, or 0 for zeros.
    METHOD void plain_store(u32 code, u64 value) {
        if (!begin(code)) return;
        mine |= (value ^ value >> 29) * 0x9e3779b97f4a7c15 & plan.value;
        // Most cells of a buffer are stored to once.
        u64 old = is_shared ? load(store) : 0, earlier;
        bool is_crowd;
#pragma unroll 1
        for (;;) {
            earlier = live(old);
            is_crowd = earlier && is_same_value(earlier, mine) &&
                       (earlier & CROWD || !(is_plainly_ordered(earlier) || is_ordered(me, earlier, mine)));
            u64 next = is_crowd ? old | CROWD : code & PENDING ? mine | plan.clock : mine;
            u64 seen = next == old ? old : atomicCAS(store, old, next);
            if (seen == old) break;
            old = seen;
        }
        u64 last = others ? load(&others[0]) : 0, far = others ? load(&others[1]) : 0;
        if (is_crowd) {
            me.is_in_crowd = true;
            // It changes nothing for those who have read, but a later store of another value races with it.
            if (others && !is_covered(live(last), live(far))) add_other(mine | CROWD, far);
            return;
        }
        if (last) *(volatile u64*)&others[0] = 0;
        if (far) *(volatile u64*)&others[1] = 0;
        test(earlier, live(last), live(far));
    }
};

// Each is called for one cell.
HOOK void occ_race_access_shared(u64 thread, u32 code, u64 address) {
    Together warp;
    Visit<true>{thread_at(thread), address}.access(code, warp.lanes);
}

HOOK void occ_race_access_global(u64 thread, u32 code, u64 address) {
    Together warp;
    Visit<false>{thread_at(thread), address}.access(code, warp.lanes);
}

HOOK void occ_race_store_shared(u64 thread, u32 code, u64 address, u64 value) {
    Together warp;
    Visit<true>{thread_at(thread), address}.plain_store(code, value);
}

HOOK void occ_race_store_global(u64 thread, u32 code, u64 address, u64 value) {
    Together warp;
    Visit<false>{thread_at(thread), address}.plain_store(code, value);
}

// The oldest asynchronous copy has arrived, so its records get the thread's clock.
INLINE void finish_copy(Thread& me) {
    Copy copy = me.copies[me.oldest++ % MAX_COPIES];
    me.is_dirty = true;
#pragma unroll 1
    for (u32 done = 0; done < copy.bytes; done += 1 << plan.shared.shift) {
        Visit<true> cell = {me, copy.address + done};
        if (!cell.locate()) return;
        for (u64 old = load(cell.store); id_of(old) == me.id && is_pending(old);) {
            u64 arrived = has_run_out(me.clock) ? 0 : (old & ~plan.clock) | (u64)me.clock << plan.clock_shift;
            u64 seen = atomicCAS(cell.store, old, arrived);
            old = seen == old ? 0 : seen;
        }
    }
}

// For a `cp.async`, beside the pending stores to its cells.
HOOK void occ_race_copy(u64 thread, u64 address, u32 bytes) {
    Together warp;
    Thread& me = thread_at(thread);
    if ((unsigned char)(me.next - me.oldest) == MAX_COPIES) {
        note(TOO_MANY_COPIES);
        finish_copy(me);
    }
    me.copies[me.next++ % MAX_COPIES] = {(u32)address, (unsigned short)bytes, me.committed};
}

HOOK void occ_race_commit(u64 thread) { thread_at(thread).committed++; }

// All but so many of the latest groups have arrived. With -1, so have the copies that are in no group yet.
HOOK void occ_race_wait(u64 thread, int groups) {
    Together warp;
    Thread& me = thread_at(thread);
    while (me.oldest != me.next && (unsigned short)(me.committed - me.copies[me.oldest % MAX_COPIES].group) > groups)
        finish_copy(me);
}
