//! The tuner's trials and variants.

use std::time::Duration;

use occ_runtime::{Origin, synchronize};

use super::*;
use crate::support::process::alone;

#[kernel(image = PTX, bounded)]
extern "CUDA" {
    #[kernel(name = "no_guard", over = data.len(), tune)]
    fn tuned_no_guard(data: &mut [u32]);

    #[kernel(name = "gather", over = n, tune)]
    fn tuned_gather(to: &mut [u32], table: &[u32], ids: &[u32], #[value(ids.len())] n: i32);

    #[kernel(over = n, tune)]
    fn counted(data: &mut [u32], #[value(data.len())] n: i32);

    #[kernel(name = "clear_{guarded}", over = n, tune(guarded = [0, 1]))]
    fn clear(data: &mut [u32], n: i32);
}

/// Larger blocks are faster.
fn timed(spec: KernelSpec) -> KernelSpec {
    spec.duration(|launch| Duration::from_secs(2000 - launch.threads()))
}

#[test]
fn only_shapes_that_fit_are_tried_or_used() {
    alone(&[], || {
        let rig = Rig::h200();
        rig.gpu.define("no_guard", timed(KernelSpec::new()));
        // The later ones are of the same size class.
        for len in [512 * 201, 512 * 201, 512 * 201 - 32, 512 * 201 - 64] {
            let plan = tuned_no_guard(&rig.stream, &mut rig.words(len)).unwrap();
            assert_eq!(plan.origin == Origin::Measured, len % 512 == 0);
            let launches = rig.gpu.take_launches();
            assert!(
                launches
                    .iter()
                    .all(|it| it.blocks() * it.threads() == len as u64)
            );
        }
        let error = rig.refused(tuned_no_guard(&rig.stream, &mut rig.words(1000)));
        assert_error!(error, Error::Bounds { .. });
    });
}

#[test]
fn trials_are_guarded_and_leave_no_report() {
    alone(&[], || {
        let rig = Rig::h200();
        rig.gpu.define("gather", timed(gathering()));
        let (mut to, table, ids) = (rig.words(1000), rig.words(3), rig.upload(&[3; 1000]));
        let plan = tuned_gather(&rig.stream, &mut to, &table, &ids).unwrap();
        assert_eq!(plan.origin, Origin::Measured);
        let mailbox = |launch: &Launch| bounds(launch, 4).unwrap()[0];
        let launches = rig.gpu.take_launches();
        let (last, trials) = launches.split_last().unwrap();
        assert!(trials.len() > 2 && trials.iter().all(|it| mailbox(it) != mailbox(last)));
        stray(synchronize(&rig.stream));
        synchronize(&rig.stream).unwrap();
    });
}

#[test]
fn a_kernel_that_writes_a_variable_is_not_timed() {
    alone(&[], || {
        let rig = Rig::h200();
        let plan = rig.planned(counted(&rig.stream, &mut rig.words(1000)));
        assert_eq!(plan.origin, Origin::Occupancy);
    });
}

#[test]
fn a_variant_that_would_stray_gives_way() {
    alone(&[], || {
        let rig = Rig::h200();
        let fast = KernelSpec::new().duration(|_| Duration::from_secs(1));
        rig.gpu.define("clear_0", fast);
        rig.gpu.define("clear_1", timed(KernelSpec::new()));
        let entries = |len, n| {
            clear(&rig.stream, &mut rig.words(len), n)?;
            Ok(Vec::from_iter(
                rig.gpu.take_launches().into_iter().map(|it| it.entry),
            ))
        };
        let is_guarded =
            |entries: Result<Vec<String>>| entries.unwrap().iter().all(|it| it == "clear_1");
        assert!(is_guarded(entries(1000, 1000)));
        assert_eq!(entries(1024, 1024).unwrap().pop().unwrap(), "clear_0");
        assert!(is_guarded(entries(1000, 1000)));
        assert_error!(
            rig.refused(entries(999, 1000)),
            Error::Bounds { .. },
            "which has 999"
        );
    });
}

#[test]
fn a_shared_buffer_is_no_output_even_where_the_kernel_has_a_store_to_it() {
    #[kernel(image = PTX, name = "add_one", over = 1000, bounded, tune)]
    extern "CUDA" {
        fn adds_nothing(to: &[u32], from: &[u32], n: i32, unread: f32);
    }

    alone(&[], || {
        let rig = Rig::h200();
        rig.gpu.define("add_one", timed(KernelSpec::new()));
        let (to, from) = (rig.words(1000), rig.words(1000));
        let copies = rig.gpu.calls(occ_sim::Call::Copy);
        let plan = adds_nothing(&rig.stream, &to, &from, 0, 0.0).unwrap();
        assert_eq!(plan.origin, Origin::Measured);
        assert_eq!(rig.gpu.calls(occ_sim::Call::Copy), copies);
    });
}
