// The functions that a copy calls to find races. `scripts/compile-kernels.sh` turns this into detector.ptx.
//
// They use nothing newer than PTX 6.2 for sm_50, since they join the user's module.
#include "order.cuh"

INLINE bool is_store(u64 record) { return (record & (WRITES | ATOMIC)) == WRITES; }
INLINE bool is_same_value(u64 a, u64 b) { return (a ^ b) >> plan.value_shift == 0; }

// One cell, as one access sees it.
struct Visit {
    Thread& me;
    u64 mine, address;
    bool is_shared;
    u64 *store, *others;

    // The cells of shared memory are reused by later blocks, so a record of another cluster counts as none.
    METHOD u64 live(u64 record) const {
        if (!is_shared || record == 0) return record;
        u32 block = block_of(id_of(record));
        if (block - me.first_block < cluster_size()) return record;
        if (block > me.first_block) note(SLOT_WAS_SHARED);
        return 0;
    }

    METHOD bool is_other_block(u64 record) const { return block_of(id_of(record)) != block_of(me.id); }

    // Whether the two would race, if nothing ordered them.
    METHOD bool conflicts(u64 earlier) const {
        if (earlier == 0 || !((earlier | mine) & WRITES)) return false;
        if (earlier & mine & ATOMIC) return (earlier | mine) & OF_BLOCK && is_other_block(earlier);
        if (is_store(earlier) && is_store(mine)) return !is_same_value(earlier, mine);
        // Another of the crowd, which is not recorded, may be ordered before this read.
        bool may_follow = me.is_in_crowd || step_of(me.clock) > 0 || (is_other_block(earlier) && me.clock > 0);
        return !(earlier & CROWD && !(mine & WRITES) && may_follow);
    }

    METHOD bool is_ordered(u64 earlier) const {
        return is_plainly_ordered(me, earlier) || occ_race_is_ordered(__cvta_generic_to_local(&me), earlier, mine);
    }

    METHOD void test(u64 earlier) const {
        if (conflicts(earlier) && !is_ordered(earlier)) occ_race_report(RACE, earlier, mine, address, is_shared);
    }

    // How much a record adds to this access's own. A write that follows two threads far apart follows those between them.
    METHOD u32 worth(u64 record) const {
        u64 id = id_of(record);
        bool is_alike = (record & KIND) == (mine & KIND);
        if (record == 0) return 0;
        if (is_other_block(record)) return 8 + !is_alike;
        if (clock_of(record) < epoch_start(me.clock)) return 0;
        return (id / 32 != me.id / 32 ? 4 : id != me.id ? 2 : 0) + !is_alike;
    }

    // Whether two records leave nothing for this access to add.
    METHOD bool is_covered(u64 last, u64 far) const {
        if (last == mine) return true;
        if (last == 0 || far == 0 || (last & KIND) != (mine & KIND) || (far & KIND) != (mine & KIND)) return false;
        if (block_of(id_of(last)) != block_of(id_of(far))) return cluster_size() == 1;
        bool are_now = min(clock_of(last), clock_of(far)) >= me.clock;
        return !is_other_block(last) && are_now && id_of(last) / 32 != id_of(far) / 32;
    }

    // Makes this the last of the other accesses, and keeps the one that is furthest from it. Gives the last before it.
    METHOD u64 add_other(u64 record, u64 far) const {
        u64 last = live(atomicExch(&others[0], record));
        while (worth(last) > worth(live(far))) {
            u64 seen = atomicCAS(&others[1], far, last);
            if (seen == far) break;
            far = seen;
        }
        return last;
    }

    // A load or an atomic. Each side records itself before it looks at the other's cell, so one of two sees the other.
    METHOD void other(bool is_between_lanes) const {
        u64 last = live(load(&others[0])), far = load(&others[1]), stored = load(store);
        if (!is_between_lanes && !is_covered(last, live(far))) {
            last = add_other(mine, far);
            stored = load(store);
        }
        test(live(stored));
        // Of a crowd, a read is judged against the first store alone.
        u64 ignored = mine & WRITES ? 0 : CROWD;
        if (!(last & ignored)) test(last);
        if (!(far & ignored)) test(live(far));
    }

    METHOD void plain_store() const {
        // Most cells of a buffer are stored to once.
        u64 old = is_shared ? load(store) : 0;
        bool is_crowd;
        for (;;) {
            u64 earlier = live(old);
            bool is_same = earlier && is_same_value(earlier, mine), is_unordered = earlier && !is_ordered(earlier);
            if (is_unordered && !is_same) return occ_race_report(RACE, earlier, mine, address, is_shared);
            is_crowd = is_same && (earlier & CROWD || is_unordered);
            u64 next = is_crowd ? old | CROWD : mine;
            u64 seen = next == old ? old : atomicCAS(store, old, next);
            if (seen == old) break;
            old = seen;
        }
        me.is_in_crowd |= is_crowd;
        if (!others) return;
        u64 last = load(&others[0]), far = load(&others[1]);
        if (is_crowd) {
            // It changes nothing for those who have read, but a later store of another value races with it.
            if (clock_of(mine) != last_clock() && !is_covered(live(last), live(far))) add_other(mine | CROWD, far);
            return;
        }
        test(live(last));
        test(live(far));
        if (last) *(volatile u64*)&others[0] = 0;
        if (far) *(volatile u64*)&others[1] = 0;
    }
};

// Finds the cells of some bytes, as a position in their `Cells`. False if they have none.
INLINE bool locate(const Thread& me, u32 code, u64 address, u32 bytes, Cells& cells, u64& offset) {
    if (code & SHARED) {
        cells = plan.shared;
        offset = (owner_of(me, address) & plan.slot_mask) * plan.shared_bytes + offset_of(address);
        return offset_of(address) + bytes <= plan.shared_bytes;
    }
#pragma unroll 1
    for (u32 i = 0; i < (u32)plan.watched_count; i++) {
        offset = address - plan.watched[i].start;
        if (offset < plan.watched[i].bytes) {
            cells = plan.watched[i].cells;
            return offset + bytes <= plan.watched[i].bytes;
        }
    }
    return false;
}

// Gives `each` the cells of an access, with their offsets in it.
template <class Each> INLINE void visit(Thread& me, u32 code, u64 address, u32 bytes, Each each) {
    Cells cells;
    u64 offset;
    if (!locate(me, code, address, bytes, cells, offset)) return;
    if (has_run_out(me.clock)) return note(CLOCK_RAN_OUT);
    if ((code & (ATOMIC | WRITES)) != ATOMIC) me.is_dirty = true;
    u64 mine = record(me, code);
#pragma unroll 1
    for (u32 done = 0; done < bytes; done += 1 << cells.shift) {
        u64 cell = (offset + done) >> cells.shift;
        u64* others = cells.others ? at<u64>(cells.others) + 2 * cell : nullptr;
        each(Visit{me, mine, address + done, (code & SHARED) != 0, at<u64>(cells.stores) + cell, others}, done, 1 << cells.shift);
    }
}

// A load or an atomic.
HOOK void occ_race_access(u64 thread, u32 code, u64 address, u32 bytes) {
    Thread& me = thread_at(thread);
    // Of neighbouring lanes that touch one address, the first and the last stand for all.
    u32 lanes = __activemask(), lane = me.id % 32;
    u32 before = __shfl_up_sync(lanes, (u32)address, 1), after = __shfl_down_sync(lanes, (u32)address, 1);
    bool is_between_lanes = lane % 31 != 0 && (lanes >> (lane - 1) & 7) == 7 && before == (u32)address && after == before;
    visit(me, code, address, bytes, [=](Visit cell, u32, u32) {
        if (cell.others) cell.other(is_between_lanes);
    });
}

// A plain store of these bytes. What a `PENDING` copy stores is known by the address that it comes from, or 0 for zeros.
HOOK void occ_race_store(u64 thread, u32 code, u64 address, u32 bytes, u64 first, u64 second) {
    visit(thread_at(thread), code, address, bytes, [=](Visit cell, u32 done, u32 width) {
        u64 value = done < 8 ? first >> 8 * done : second >> 8 * (done - 8);
        value = width == 16 ? first + second * 0xff51afd7ed558ccd : width == 8 ? value : low(value, 8 * width);
        if (code & PENDING) {
            value = first ? first + done : 0;
            cell.mine |= (u64)last_clock() << plan.clock_shift;
        }
        cell.mine |= (value ^ value >> 29) * 0x9e3779b97f4a7c15 >> plan.value_shift << plan.value_shift;
        cell.plain_store();
    });
}

// The oldest asynchronous copy has arrived, so its records get the thread's clock.
INLINE void finish_copy(Thread& me) {
    Copy copy = me.copies[me.oldest++ % MAX_COPIES];
    Cells cells;
    u64 offset;
    if (!locate(me, SHARED, copy.address, copy.bytes, cells, offset)) return;
    me.is_dirty = true;
#pragma unroll 1
    for (u32 done = 0; done < copy.bytes; done += 1 << cells.shift) {
        u64* store = at<u64>(cells.stores) + ((offset + done) >> cells.shift);
        for (u64 old = load(store); id_of(old) == me.id && clock_of(old) == last_clock();) {
            u64 arrived = has_run_out(me.clock) ? 0 : old ^ (u64)(last_clock() ^ me.clock) << plan.clock_shift;
            u64 seen = atomicCAS(store, old, arrived);
            old = seen == old ? 0 : seen;
        }
    }
}

// After the access of a `cp.async` is recorded as pending.
HOOK void occ_race_copy(u64 thread, u64 address, u32 bytes) {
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
    Thread& me = thread_at(thread);
    while (me.oldest != me.next && (unsigned short)(me.committed - me.copies[me.oldest % MAX_COPIES].group) > groups)
        finish_copy(me);
}
