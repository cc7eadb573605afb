//! `log`, `sync` and `vary`.

use std::collections::BTreeSet;

use occ_runtime::{Error, LaunchOptions, kernel};
use occ_sim::Call;

use crate::support::process::{alone, stderr_of};
use crate::support::*;

#[test]
fn log_prints_the_arguments_the_plan_and_why() {
    #[kernel(
        image = "tests/simulated/kernels/signatures.ptx",
        name = "copy",
        over = 1000
    )]
    unsafe fn fill(to: &mut [u32], from: Option<&[u32]>, n: i32);

    let Some(said) = stderr_of(&[("OCC_DEBUG", &"log")], || {
        let rig = Rig::h200();
        rig.gpu.define("copy", occ_sim::KernelSpec::new());
        let (from, mut to) = (rig.upload(&[1; 1000]), rig.upload(&[0; 1000]));
        for _ in 0..2 {
            let plan = rig.planned(copy(&rig.stream, &mut to, &from));
            eprintln!(
                "occ: `copy`(to: &mut [1000], from: &[1000], n: 1000): {plan}; {}",
                plan.reason()
            );
        }
        copy(LaunchOptions::on(&rig.stream).dry_run(), &mut to, &from).unwrap();
        // SAFETY: the kernel does nothing.
        unsafe { fill(&rig.stream, &mut to, None, -3) }.unwrap();
    }) else {
        return;
    };
    let lines: Vec<_> = said.lines().collect();
    assert_eq!(
        (lines.len(), lines[0], lines[2]),
        (5, lines[1], lines[3]),
        "{said}"
    );
    assert!(
        lines[4].starts_with("occ: `fill (copy)`(to: &mut [1000], from: null, n: -3): grid "),
        "{said}"
    );
}

#[test]
fn log_with_sync_prints_the_time_too() {
    let said = stderr_of(&[("OCC_DEBUG", &"log,sync")], || {
        let rig = Rig::h200();
        rig.launched(covering(&rig.stream, 1));
    });
    assert!(said.is_none_or(|said| said.ends_with("occ: `covering (plain)` took 10.0 us\n")));
}

#[test]
fn an_unknown_word_is_reported_once() {
    let said = stderr_of(&[("OCC_DEBUG", &"chek")], || {
        let rig = Rig::h200();
        rig.launched(covering(&rig.stream, 1));
        rig.launched(striding(&rig.stream, 1));
    });
    assert!(
        said.is_none_or(|said| said.lines().count() == 1 && said.contains("unknown word `chek`"))
    );
}

#[test]
fn sync_tells_a_kernels_own_fault_from_an_earlier_one() {
    alone(&[("OCC_DEBUG", &"sync")], || {
        let rig = Rig::h200();
        rig.gpu
            .fail_nth(Call::Synchronize, 2, occ_sim::Error::IllegalAddress);
        let own = covering(&rig.stream, 1).unwrap_err();
        assert!(!own.to_string().contains("earlier"), "{own}");
        assert_error!(
            own,
            Error::Driver { .. },
            "`covering (plain)`: running the kernel failed"
        );

        rig.gpu.take_log();
        rig.gpu
            .fail_nth(Call::Synchronize, 1, occ_sim::Error::IllegalAddress);
        assert_error!(
            rig.refused(covering(&rig.stream, 1)),
            _,
            "an earlier kernel faulted",
            "OCC_DEBUG=sync"
        );
    });
}

#[test]
fn vary_rotates_each_binding_in_the_same_order_on_every_thread() {
    alone(&[("OCC_DEBUG", &"vary")], || {
        let rig = Rig::h200();
        let shapes = || {
            let shape = |_| {
                let foretold = striding(LaunchOptions::on(&rig.stream).dry_run(), LARGE).unwrap();
                rig.launched(covering(&rig.stream, LARGE));
                assert_eq!(rig.planned(striding(&rig.stream, LARGE)), foretold);
                (foretold.block.x, foretold.grid.x)
            };
            (0..24).map(shape).collect::<Vec<_>>()
        };
        let first = shapes();
        assert_eq!(
            std::thread::scope(|scope| scope.spawn(shapes).join().unwrap()),
            first
        );
        let blocks: BTreeSet<_> = first.iter().map(|&(block, _)| block).collect();
        assert!(
            blocks.len() > 4 && blocks.contains(&32) && blocks.contains(&1024),
            "{blocks:?}"
        );
    });
}

#[test]
fn vary_keeps_to_the_keys_and_the_options() {
    #[kernel(image = "tests/simulated/kernels/shapes.ptx", name = "plain", over = LARGE)]
    unsafe extern "CUDA" {
        #[kernel(pow2_block, max_block = 512, requires = |plan| plan.block.x >= 64)]
        safe fn limited();
        #[kernel(batch_invariant)]
        safe fn invariant();
        #[kernel(tune)]
        safe fn tuned();
    }

    alone(&[("OCC_DEBUG", &"vary")], || {
        let rig = Rig::h200();
        let blocks = |call: &dyn Fn() -> _| -> BTreeSet<_> {
            (0..24).map(|_| rig.planned(call()).block.x).collect()
        };
        assert_eq!(blocks(&|| limited(&rig.stream)), [64, 128, 256, 512].into());
        assert_eq!(blocks(&|| invariant(&rig.stream)).len(), 1);
        assert_eq!(
            blocks(&|| covering(LaunchOptions::on(&rig.stream).block(96), LARGE)),
            [96].into()
        );
        assert!(blocks(&|| tuned(&rig.stream)).len() > 4);
    });
}
