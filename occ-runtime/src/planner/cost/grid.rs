//! What a grid of blocks costs.

use super::{
    block::{BlockCost, Load},
    constants::*,
    estimate::{Estimate, lost},
};

impl BlockCost<'_> {
    /// The time of a grid of this many blocks.
    pub fn cycles(&self, blocks: u64) -> f64 {
        let (Estimate { device, misses, .. }, once, each) = (self.model, self.once, self.each_trip);
        let (blocks, sms) = (blocks as f64, f64::from(device.sm_count));
        let warps = f64::from(self.size.threads) / 32.0;
        // All is counted for the busiest SM, on which one block makes the most trips.
        let per_sm = (blocks / sms).ceil();
        let resident = per_sm.min(self.size.blocks_per_sm.into());
        let waves = per_sm / resident;
        let mean_trips = (self.covering / blocks).max(1.0);
        let most_trips = mean_trips.ceil();
        let trips = (most_trips + (per_sm - 1.0) * mean_trips) / per_sm;
        let total = |part: fn(&Load) -> f64| part(&once) + trips * part(&each);

        let (mut l2, mut lifetime) = (
            total(|load| load.l2),
            once.latency + most_trips * each.latency,
        );
        // A guess must not make fewer resident threads look better, so it has a cache that lasts for a trip and no pass.
        for (once, each, guess) in [
            (once.next_trip, each.next_trip, 0.0),
            (once.next_pass, each.next_pass, 1.0),
        ] {
            let held = resident * once.bytes.max(each.bytes);
            let evicted = match self.model.is_guessed {
                true => guess,
                false => lost(held / L1_BYTES, L1_KEEPS),
            };
            l2 += evicted * (once.l2 + trips * each.l2);
            lifetime += evicted * (once.latency + most_trips * each.latency);
        }
        let in_flight = self.model.bytes / self.covering * blocks.min(resident * sms);
        let evicted = lost(in_flight / device.l2_bytes, L2_KEEPS);
        let traffic = self.model.bytes + self.runs * RUN_BYTES;
        let from_dram = traffic * misses + self.model.reread * evicted * REREAD;
        let further_waves = waves - 1.0 + LAST_WAVE * (waves.ceil() - waves);
        let limits = [
            lifetime * (1.0 + further_waves * (1.0 + STRAGGLING * warps.log2().max(0.0))),
            per_sm * total(|load| load.slots) / (per_sm * self.warps).min(SCHEDULERS),
            per_sm * total(|load| load.l1),
            per_sm * l2,
            from_dram / device.dram_bytes_per_cycle
                + traffic * (1.0 - misses) / (L2_BYTES_PER_CYCLE * sms),
            blocks * total(|load| load.atomics),
            blocks * DISPATCH_BLOCK,
        ];
        // The largest limit rules, but the units never overlap perfectly.
        let busy = limits.iter().map(|limit| limit * limit).sum::<f64>().sqrt();

        let mut idle = DRIFT * misses * most_trips / (most_trips + DRIFT_TRIPS) + LONE_WARP / warps;
        if per_sm > 1.0 {
            idle += BLOCK_TAIL / per_sm;
        }
        if self.model.workload.is_uneven {
            let unfair = if most_trips > 1.0 {
                UNEVEN_SHARE / warps
            } else {
                0.0
            };
            idle += (UNEVEN_TAIL + unfair) / waves;
        }
        let start = LAUNCH + blocks.min(sms) * WAKE_SM + resident * warps * FIRST_WARP;
        (start + busy * (1.0 + idle))
            * (1.0 - OCCUPANCY_PREFERENCE * f64::from(self.size.occupancy))
    }
}
