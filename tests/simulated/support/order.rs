//! Which work a log orders. The simulator runs everything at once, so results alone show no missing event.

use std::collections::HashSet;

use occ_sim::Op;

/// For each launch but the first, whether streams and events put it after the launch before it.
pub fn chain(log: &[Op]) -> Vec<bool> {
    // The streams and events that come after the last launch.
    let (mut streams, mut events, mut links) = (HashSet::new(), HashSet::new(), Vec::new());
    for op in log {
        match op {
            Op::Launch(launch) => {
                links.extend((!streams.is_empty()).then(|| streams.contains(&launch.stream)));
                (streams, events) = (HashSet::from([launch.stream]), HashSet::new());
            }
            Op::Record { stream, event } if streams.contains(stream) => _ = events.insert(event),
            Op::Record { event, .. } => _ = events.remove(event),
            Op::Wait { stream, event } => streams.extend(events.contains(event).then_some(stream)),
        }
    }
    links
}
